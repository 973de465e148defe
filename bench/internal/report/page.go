package report

import (
	"slices"
	"strings"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/workload"
)

// A pageTable is one table of docs/benchmarks.md.
type pageTable struct {
	title   string
	labels  int // how many columns are text
	heading []string
	rows    func(*Section) [][]string // none if the section belongs elsewhere
}

var (
	lightDetails   = []yardstick{byTimeP99, byRedisCPU}
	flatOutDetails = []yardstick{byWaitP99, byShare, byStayed, byRedisCPU}

	sharingColumns = []column{
		medianOf("Locks a second", rate, figure), medianOf("Wait p99", waitP99, duration),
		medianOf("Writers' p99", writerWaitP99, duration), byShare.column(),
		medianOf("Commands a lock", commands, figure), byRedisCPU.column(),
	}
	crowdColumns     = []column{medianOf("Wait p50", waitP50, duration), medianOf("Client CPU a lock", clientCPU, duration), medianOf("Redis CPU a lock", redisCPU, duration)}
	heldColumns      = []column{upkeepColumns[0], upkeepColumns[1], upkeepColumns[2], upkeepColumns[4], upkeepColumns[5], upkeepColumns[6]}
	poolColumns      = []column{byRate.column(), byWaitP99.column(), byRedisCPU.column()}
	poolCrowdColumns = []column{upkeepColumns[4], upkeepColumns[6]}

	pageTables = []pageTable{
		peersTable("Light load", byTime, lightDetails, workload.Spec.Timed),
		peersTable("Flat out", byRate, flatOutDetails, func(w workload.Spec) bool { return !w.Timed() && w.On == workload.Standalone }),
		peersTable("Cluster and Redlock", byRate, flatOutDetails, func(w workload.Spec) bool { return !w.Timed() && w.On != workload.Standalone }),
		plainTable("No messages: beside redsync", neighbourColumns, func(w workload.Spec) bool { return w.Silence == workload.BesideRedsync }),
		plainTable("No messages: no channels", requestColumns, func(w workload.Spec) bool { return w.Silence == workload.NoChannels }),
		{"Against Redisson", 2, []string{"Workload", "Lock", "Its locks a second", "Our ratio", "Its wait p99", "Its Redis CPU a lock"}, redissonRows},
		plainTable("Read locks and semaphores", sharingColumns, func(w workload.Spec) bool { return shares(w) && w.Sharers+w.Holders == 0 }),
		plainTable("One more reader", crowdColumns, func(w workload.Spec) bool { return w.Sharers+w.Holders > 0 && !w.Idle() }),
		plainTable("Standing by", idleColumns, workload.Spec.Idle),
		plainTable("A free name beside many holds", besideColumns, func(w workload.Spec) bool { return w.Standing > 0 && !w.Idle() }),
		plainTable("A pool after a stall", poolColumns, func(w workload.Spec) bool { return w.Stall > 0 }),
		plainTable("A crowd at a full pool", poolCrowdColumns, func(w workload.Spec) bool { return w.Crowd > 0 }),
		plainTable("Many locks held", heldColumns, func(w workload.Spec) bool { return w.Keep > 0 && w.Crowd == 0 }),
	}
)

func shares(w workload.Spec) bool { return w.ReadPercent > 0 || w.Limit > 0 }

// ComparesSpeed reports whether a workload is one for the tables that give a ratio to the best Go peer.
func ComparesSpeed(w workload.Spec) bool {
	return !shares(w) && !w.Idle() && !w.Pool && !w.FanOut && w.Standing == 0 && w.Keep == 0 && w.Deadline == 0
}

// Page returns the tables of docs/benchmarks.md under that page's headings, and then whatever went wrong.
func (r *Report) Page() string {
	parts := []string{r.preamble()}
	add := func(title string, labels int, heading []string, rows [][]string) {
		if len(rows) > 0 {
			parts = append(parts, "## "+title+"\n", compactTable(labels, heading, rows))
		}
	}
	for _, t := range pageTables {
		var rows [][]string
		for _, s := range r.Sections {
			if s.Axis == "" {
				rows = append(rows, t.rows(s)...)
			}
		}
		add(t.title, t.labels, t.heading, rows)
	}
	var ends [][]string
	for _, axis := range r.axes() {
		s := axis[len(axis)-1]
		ends = append(ends, s.cells(studyColumns, count(float64(s.Value))+" "+s.Axis)...)
	}
	add("Subscription fan-out", 2, heading(studyColumns, "Workload", "Way to wait"), ends)

	var notes []string
	for _, s := range r.Sections {
		notes = slices.Concat(notes, s.notes(), r.shortfalls(s))
	}
	if len(notes) > 0 {
		parts = append(append(parts, "## What went wrong\n"), notes...)
	}
	return strings.Join(parts, "\n")
}

func (s *Section) label() string { return "`" + s.Name + "`" }

func plainTable(title string, columns []column, takes func(workload.Spec) bool) pageTable {
	return pageTable{title, 2, heading(columns, "Workload", "Library"), func(s *Section) [][]string {
		if !takes(s.Workload) {
			return nil
		}
		return s.cells(columns, s.label())
	}}
}

// peersTable has a row for each of a section's matches. Our figures stand in the first alone.
func peersTable(title string, speed yardstick, details []yardstick, takes func(workload.Spec) bool) pageTable {
	heading := []string{"Workload", "Best Go peer", "Ratio", speed.title}
	for _, y := range details {
		heading = append(heading, y.title)
	}
	return pageTable{title, 2, heading, func(s *Section) (rows [][]string) {
		ours := s.row(locks.Actorlock)
		if ours == nil || !ComparesSpeed(s.Workload) || !takes(s.Workload) {
			return nil
		}
		matches := s.matches()
		if len(matches) == 0 {
			matches = []match{{}}
		}
		for i, m := range matches {
			cells := []string{s.label(), "none", ""}
			if m.peer != nil {
				cells = []string{s.label(), m.peer.Library + m.why, ours.ratio(m.peer, speed.of)}
			}
			for _, y := range append([]yardstick{speed}, details...) {
				var pair []string
				switch {
				case y.cell(ours) == "":
				case m.peer == nil:
					pair = []string{y.cell(ours)}
				case i == 0:
					pair = []string{y.cell(ours), y.cell(m.peer)}
				default:
					pair = []string{"″", y.cell(m.peer)}
				}
				cells = append(cells, strings.Join(pair, " / "))
			}
			rows = append(rows, cells)
		}
		return rows
	}}
}

func redissonRows(s *Section) (rows [][]string) {
	ours := s.row(locks.Actorlock)
	if ours == nil || shares(s.Workload) {
		return nil
	}
	for _, peer := range s.ofKind(locks.JavaPeer) {
		rows = append(rows, []string{s.label(), peer.Library, byRate.cell(peer), ours.ratio(peer, rate), byWaitP99.cell(peer), byRedisCPU.cell(peer)})
	}
	return rows
}

// compactTable is table without the padding.
func compactTable(labels int, heading []string, rows [][]string) string {
	line := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }
	var b strings.Builder
	b.WriteString(line(heading) + strings.Repeat("|---", labels) + strings.Repeat("|--:", len(heading)-labels) + "|\n")
	for _, row := range rows {
		b.WriteString(line(row))
	}
	return b.String()
}
