package report

import (
	"fmt"
	"slices"

	"github.com/actorlock/actorlock/bench/internal/locks"
)

// ratios compares our figures with the peers', and with our own under other conditions.
func (r *Report) ratios() []string {
	rows := [][]string{{"Workload", "Library", "Measure", "Against", "Ours", "Theirs", "Ratio"}}
	var sentences []string
	for _, s := range r.Sections {
		if s.Axis != "" {
			continue
		}
		for _, row := range s.ofKind(locks.Ours) {
			rows = append(rows, s.comparisons(row)...)
			sentences = slices.Concat(sentences, r.scaling(s, row), s.versus(row))
		}
	}
	if len(rows) == 1 {
		return sentences
	}
	legend := fmt.Sprintf("Each measure is against the Go peer that did best in it, and then against any Redisson lock or baseline.\n"+
		"A process is starved if it gets less than %v of what the most served one gets.\n", starved)
	return append([]string{"### Ratios of the medians\n", table(4, rows), legend}, sentences...)
}

func (s *Section) comparisons(ours *Row) (rows [][]string) {
	if s.Workload.Idle() {
		return nil
	}
	for i, y := range append([]yardstick{s.speed()}, s.details()...) {
		matches := s.matches()
		if i > 0 {
			matches = []match{{peer: y.best(s.ofKind(locks.Peer))}}
		}
		matches = append(matches, match{peer: y.best(s.ofKind(locks.JavaPeer))}, match{peer: s.row(ours.Library + BaselineSuffix)})
		for _, m := range matches {
			if m.peer != nil {
				rows = append(rows, []string{
					s.Name, ours.Library, y.title, m.peer.Library + m.why, y.cell(ours), y.cell(m.peer), ours.ratio(m.peer, y.of),
				})
			}
		}
	}
	return rows
}

func (y yardstick) cell(r *Row) string { return r.cell(y.of, y.format) }

// ratio is empty if the other's figure is 0, or either is absent.
func (r *Row) ratio(other *Row, of measure) string {
	if other.median(of) == 0 || isAbsent(r.median(of)+other.median(of)) {
		return ""
	}
	return figure(r.median(of)/other.median(of)) + "×"
}

// versus compares a row with the other of ours that it names, if that was run.
func (s *Section) versus(row *Row) []string {
	other := s.row(row.Versus)
	if other == nil {
		return nil
	}
	return []string{fmt.Sprintf("In %s the rate of %s is %s %s.\n", s.Name, row.Library, row.ratio(other, rate), other.Library)}
}

// scaling compares a row with the same library's in the section's baseline, if that was run.
func (r *Report) scaling(s *Section, row *Row) []string {
	i := slices.IndexFunc(r.Sections, func(other *Section) bool { return other.Name == s.Baseline })
	if i < 0 {
		return nil
	}
	few := r.Sections[i].row(row.Library)
	if few == nil {
		return nil
	}
	return []string{fmt.Sprintf("With %d processes %s has %s of its rate with %d, and runs %s commands for each acquisition against %s.\n",
		s.Workload.Processes, row.Library, hundredths(row.median(rate)/few.median(rate)),
		r.Sections[i].Workload.Processes, row.cell(commands, figure), few.cell(commands, figure))}
}
