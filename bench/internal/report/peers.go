package report

import (
	"slices"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/trial"
)

// starved is the share, of what the most served process got, below which a process counts as starved.
const starved = 0.1

// best returns the first of the best rows, or nil if there are no rows.
func (y yardstick) best(rows []*Row) (best *Row) {
	for _, row := range rows {
		if best == nil || y.less && row.median(y.of) < best.median(y.of) || !y.less && row.median(y.of) > best.median(y.of) {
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
// section names. Each peer comes once.
func (s *Section) matches() []match {
	peers := s.ofKind(locks.Peer)
	fair := slices.DeleteFunc(slices.Clone(peers), func(r *Row) bool { return r.median(share) < starved })
	var matches []match
	for _, m := range []match{
		{s.speed().best(peers), ""}, {s.speed().best(fair), " (the best that starves nobody)"}, {s.row(s.Against), " (not the best)"},
	} {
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

// heat returns a row whose only trial is this one's heat.
func (r *Row) heat() *Row {
	return &Row{Library: r.Library, Kind: r.Kind, Trials: []trial.Measures{*r.Heat}}
}
