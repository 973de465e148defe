package report

import (
	"fmt"
	"slices"

	"github.com/actorlock/actorlock/bench/internal/locks"
)

// starved is the share, of what the most served process got, below which a process counts as starved.
const starved = 0.1

// ratios compares our rates with the best peer's, and with our own among fewer processes.
func (r *Report) ratios() []string {
	rows := [][]string{{"Workload", "Library", "Against the best peer", "Against the best that starves no process", "Least/most"}}
	var scaling []string
	for _, s := range r.Sections {
		for _, row := range s.measured() {
			if row.Kind != locks.Ours || s.Axis != "" {
				continue
			}
			scaling = append(scaling, r.scaling(s, row)...)
			best := s.bestPeer(0)
			if best == nil {
				continue
			}
			fair, served := "", ""
			if s.Workload.Processes > 1 {
				fair, served = row.against(s.bestPeer(starved)), hundredths(row.median(share))
			}
			rows = append(rows, []string{s.Name, row.Library, row.against(best), fair, served})
		}
	}
	if len(rows) == 1 {
		return scaling
	}
	legend := fmt.Sprintf("A process is starved if it gets less than %v of what the most served one gets.\n", starved)
	return append([]string{"### Ratios of the median rates\n", table(4, rows), legend}, scaling...)
}

// bestPeer returns the fastest peer whose least served process got at least that share, or nil.
func (s *Section) bestPeer(least float64) *Row {
	var best *Row
	for _, row := range s.measured() {
		peer := row.Kind == locks.Peer || row.Kind == locks.JavaPeer
		if peer && row.median(share) >= least && (best == nil || row.median(rate) > best.median(rate)) {
			best = row
		}
	}
	return best
}

func (r *Row) against(peer *Row) string {
	if peer == nil || peer.median(rate) == 0 {
		return "there is none"
	}
	return figure(r.median(rate)/peer.median(rate)) + "× " + peer.Library
}

// scaling compares a row with the same library's in the section's baseline, if that was run.
func (r *Report) scaling(s *Section, row *Row) []string {
	i := slices.IndexFunc(r.Sections, func(other *Section) bool { return other.Name == s.Baseline })
	if i < 0 {
		return nil
	}
	for _, few := range r.Sections[i].measured() {
		if few.Library == row.Library {
			return []string{fmt.Sprintf("With %d processes %s has %s of its rate with %d, and runs %s scripts for each acquisition against %s.\n",
				s.Workload.Processes, row.Library, hundredths(row.median(rate)/few.median(rate)),
				r.Sections[i].Workload.Processes, figure(row.median(scripts)), figure(few.median(scripts)))}
		}
	}
	return nil
}
