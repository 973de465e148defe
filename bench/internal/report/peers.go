package report

import (
	"slices"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/trial"
)

// starved is the share, of what the most served process got, below which a process counts as starved.
const starved = 0.1

// best returns the first of the best rows, or nil if no row has the figure.
func (y yardstick) best(rows []*Row) (best *Row) {
	for _, row := range rows {
		x := row.median(y.of)
		if isAbsent(x) {
			continue
		}
		if best == nil || y.less && x < best.median(y.of) || !y.less && x > best.median(y.of) {
			best = row
		}
	}
	return best
}

// A match is a peer that our speed is compared with, and why, if it is not the fastest.
type match struct {
	peer *Row
	why  string
}

// matches returns the fastest Go peer, the fastest that starves no process, and the one that the
// section names. Where goroutines pause, it adds the one whose waits are shortest. Each peer comes once.
func (s *Section) matches() []match {
	peers := s.ofKind(locks.Peer)
	fair := slices.DeleteFunc(slices.Clone(peers), func(r *Row) bool { return r.median(share) < starved })
	candidates := []match{
		{s.speed().best(peers), ""}, {s.speed().best(fair), " (the best that starves nobody)"}, {s.row(s.Against), " (not the best)"},
	}
	if s.Workload.ByRate {
		candidates = append(candidates, match{byWaitP99.best(fair), " (the best p99 that starves nobody)"})
	}
	var matches []match
	for _, m := range candidates {
		if m.peer != nil && !slices.ContainsFunc(matches, func(other match) bool { return other.peer == m.peer }) {
			matches = append(matches, m)
		}
	}
	return matches
}

// Outclassed reports whether a peer has had a heat, is no rival, and is not among the heats' matches.
func (s *Section) Outclassed(row *Row) bool {
	if row.Heat == nil || row.Rival {
		return false
	}
	heats := Section{Workload: s.Workload, Against: s.Against}
	for _, r := range s.Rows {
		if r.Heat != nil {
			heats.Rows = append(heats.Rows, r.heat())
		}
	}
	return !slices.ContainsFunc(heats.matches(), func(m match) bool { return m.peer.Library == row.Library })
}

// Beaten reports whether a peer has had a heat and two trials, and is not among the matches. No table would show more of them.
func (s *Section) Beaten(row *Row) bool {
	return row.Heat != nil && len(row.Trials) >= 2 && !slices.ContainsFunc(s.matches(), func(m match) bool { return m.peer == row })
}

// heat returns a row whose only trial is this one's heat.
func (r *Row) heat() *Row {
	return &Row{Library: r.Library, Kind: r.Kind, Trials: []trial.Measures{*r.Heat}}
}
