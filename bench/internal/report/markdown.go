package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A column shows one figure of each row.
type column struct {
	title string
	cell  func(*Row) string
}

func medianOf(title string, of measure, format func(float64) string) column {
	return column{title, func(r *Row) string { return r.cell(of, format) }}
}

func withRange(title string, of measure, format func(float64) string) column {
	return column{title, func(r *Row) string {
		least, most := r.bounds(of)
		if isAbsent(least) {
			return ""
		}
		return format(least) + " to " + format(most)
	}}
}

var overlapColumn = column{"Overlaps", func(r *Row) string { return count(r.total(overlaps)) }}

func (y yardstick) column() column { return column{y.title, y.cell} }

var (
	requestColumns   = []column{byFailed.column(), byRate.column(), byWaitP99.column(), byCalls.column(), byRedisCPU.column()}
	neighbourColumns = append(slices.Clone(requestColumns), medianOf("Neighbours failed", neighboursFailed, percent))
	idleColumns      = []column{medianOf("Of Redis's core", redisLoad, finePercent), medianOf("Of a core of ours", clientLoad, finePercent)}
	besideColumns    = []column{medianOf("Wait p50", waitP50, duration), medianOf("p90", waitP90, duration), medianOf("p99", waitP99, duration)}
)

var (
	subscriptionsColumn = medianOf("Subscriptions", subscriptions, count)
	messagesColumn      = medianOf("Messages", messages, figure)
)

func contentionColumns(s *Section) []column {
	w := s.Workload
	if w.Idle() { // it has no acquisitions to divide its messages among
		return append(slices.Clone(idleColumns), subscriptionsColumn)
	}
	columns := append(slices.Clone(ownColumns(s)), subscriptionsColumn, messagesColumn)
	if w.Names > 0 { // a name that is used once has nothing to overlap with
		columns = append(columns, overlapColumn)
	}
	return columns
}

// ownColumns are those that depend on the kind of workload.
func ownColumns(s *Section) []column {
	switch {
	case s.Workload.Standing > 0:
		return besideColumns
	case s.Workload.Neighbours() > 0:
		return neighbourColumns
	case s.Workload.Deadline > 0:
		return requestColumns
	}
	columns := []column{
		medianOf("Locks/s", rate, figure), withRange("Range", rate, figure),
		medianOf("Wait p50", waitP50, duration), medianOf("p99", waitP99, duration), medianOf("max", waitMax, duration),
	}
	if s.Workload.Timed() {
		columns = []column{
			medianOf("In lock and unlock", meanTime, duration), withRange("Range", meanTime, duration),
			medianOf("p50", timeP50, duration), medianOf("p99", timeP99, duration), medianOf("Locks/s", rate, figure),
		}
	}
	if s.Workload.Arrivals > 0 {
		columns = append(columns, medianOf("Began late by", lateP50, duration))
	}
	if p := s.Workload.ReadPercent; p > 0 && p < 100 {
		columns = append(columns, medianOf("Writers' p99", writerWaitP99, duration))
	}
	if limit := s.Workload.Limit; limit > 0 {
		columns = append(columns, medianOf("Capacity used", inside, func(holders float64) string {
			return percent(holders / float64(limit*s.Workload.Names))
		}))
	}
	if s.Workload.Processes > 1 {
		columns = append(columns, medianOf("Least/most", share, hundredths))
	}
	if s.Workload.HandsOver() {
		columns = append(columns, byStayed.column())
	}
	return append(columns,
		medianOf("Reads", reads, figure), medianOf("Scripts", scripts, figure), medianOf("Commands", commands, figure),
		medianOf("Client CPU", clientCPU, duration), medianOf("Redis CPU", redisCPU, duration))
}

var (
	// studyColumns are those of the fan-out study that the page has room for.
	studyColumns = []column{
		subscriptionsColumn, medianOf("Connections", connections, count), byStayed.column(),
		messagesColumn, medianOf("Messages a handover", handoverMessages, figure),
		medianOf("Scripts", scripts, figure), medianOf("Commands", commands, figure), medianOf("Redis CPU", redisCPU, duration),
		medianOf("Handover p50", handoverP50, duration), medianOf("p99", handoverP99, duration),
	}
	fanOutColumns = append(slices.Clone(studyColumns),
		withRange("Range of p50", handoverP50, duration), medianOf("Of Redis's core", redisLoad, finePercent),
		medianOf("Releases/s", rate, figure), overlapColumn)
)

var upkeepColumns = []column{
	{"Bytes a lock", func(r *Row) string { return count(r.Upkeep.BytesPerLock) }},
	{"At the peak", func(r *Row) string { return count(r.Upkeep.PeakBytesPerLock) }},
	{"Goroutines a lock", func(r *Row) string { return figure(r.Upkeep.GoroutinesPerLock) }},
	{"Most goroutines", func(r *Row) string { return count(float64(r.Upkeep.PeakGoroutines)) }},
	{"Reported lost", func(r *Row) string { return count(float64(r.Upkeep.Lost)) }},
	{"Missing in Redis", func(r *Row) string { return count(float64(r.Upkeep.Missing)) }},
	{"Redis CPU in all", func(r *Row) string { return duration(r.Upkeep.RedisCPU.Seconds()) }},
}

func finePercent(x float64) string { return hundredths(100*x) + "%" }

func hundredths(x float64) string {
	return strconv.FormatFloat(x, 'f', 2, 64)
}

func (r *Report) preamble() string {
	return fmt.Sprintf("%s; %s; %s.\nPeers: %s.\nFigures are the median of %s of at least %v, each after at least %v of warm-up.\n",
		r.Machine, r.Go, r.Server, strings.Join(r.Modules, ", "), plural(r.Repeats, "trial", "trials"), r.Duration, r.Warmup)
}

// Markdown returns the tables, and then the ratios.
func (r *Report) Markdown() string {
	parts := []string{r.preamble() + "Overlaps are the total. Reads (of sockets, by Redis), scripts, commands, messages and CPU\n" +
		"are for each acquisition, summed over the servers. Stayed is the share of grants that went to the process that\n" +
		"had just released. An empty cell was not measured.\n"}

	for _, s := range r.Sections {
		if s.Axis != "" {
			continue
		}
		columns := contentionColumns(s)
		if s.Workload.Keep > 0 {
			columns = upkeepColumns
		}
		rows := append([][]string{heading(columns, "Library")}, s.cells(columns)...)
		parts = append(parts, "### "+s.Name+": "+Describe(s.Workload)+"\n", table(1, rows))
		parts = append(parts, r.departures(s)...)
		parts = append(parts, s.notes()...)
	}
	if len(r.axes()) > 0 {
		parts = append(parts, "A handover lasts from a release to the grant of a waiter in another process. A fan-out trial lasts\n"+
			"longer where it would see too few of those, or too few of our rechecks.\n")
	}
	for _, axis := range r.axes() {
		rows := [][]string{heading(fanOutColumns, strings.ToUpper(axis[0].Axis[:1])+axis[0].Axis[1:], "Way to wait")}
		var notes []string
		for _, s := range axis {
			rows = append(rows, s.cells(fanOutColumns, count(float64(s.Value)))...)
			notes = append(notes, s.notes()...)
		}
		parts = append(parts, "### Fan-out by "+axis[0].Axis+": "+describeFixed(axis[0])+"\n", table(2, rows))
		parts = append(parts, notes...)
	}
	return strings.Join(append(parts, r.ratios()...), "\n")
}

func heading(columns []column, labels ...string) []string {
	for _, c := range columns {
		labels = append(labels, c.title)
	}
	return labels
}

func (s *Section) cells(columns []column, labels ...string) [][]string {
	var rows [][]string
	for _, row := range s.Rows {
		if len(row.Trials) == 0 && row.Upkeep == nil {
			continue
		}
		cells := append(append([]string{}, labels...), row.Library)
		for _, c := range columns {
			cells = append(cells, c.cell(row))
		}
		rows = append(rows, cells)
	}
	return rows
}

// departures tells where a section was not measured as the report's first lines say.
func (r *Report) departures(s *Section) []string {
	var notes, behind []string
	if s.Workload.MinWindow > r.Duration {
		notes = append(notes, fmt.Sprintf("These trials last %v.\n", s.Workload.MinWindow))
	}
	if s.Workload.Neighbours() > 0 {
		notes = append(notes, "The first four figures are of the processes that use the row's library, and not of their neighbours.\n"+
			"Redis's CPU is for the locks of both.\n")
	}
	for _, row := range s.Rows {
		if len(row.Trials) < r.Repeats && s.Beaten(row) {
			notes = append(notes, fmt.Sprintf("%s was behind after %s, and had no more.\n", row.Library, plural(len(row.Trials), "trial", "trials")))
		}
		if s.Outclassed(row) {
			behind = append(behind, fmt.Sprintf("%s (%s)", row.Library, s.speed().cell(row.heat())))
		}
	}
	if len(behind) > 0 {
		notes = append(notes, "These peers lost a short heat, and had no trials: "+strings.Join(behind, ", ")+".\n")
	}
	return append(notes, r.shortfalls(s)...)
}

// shortfalls names the rows that a failure or an interrupt left with too few trials.
func (r *Report) shortfalls(s *Section) (notes []string) {
	for _, row := range s.measured() {
		if len(row.Trials) < row.Quota(r.Repeats) && !s.Beaten(row) {
			notes = append(notes, fmt.Sprintf("%s had only %s in %s.\n", row.Library, plural(len(row.Trials), "trial", "trials"), s.Name))
		}
	}
	return notes
}

// notes tells of whatever went wrong.
func (s *Section) notes() []string {
	var notes []string
	for _, row := range s.Rows {
		if row.Skipped != "" {
			notes = append(notes, fmt.Sprintf("%s was left out of %s: it %s.\n", row.Library, s.Name, row.Skipped))
		}
		if row.Failure != "" {
			notes = append(notes, fmt.Sprintf("%s failed in %s: %s.\n", row.Library, s.Name, row.Failure))
		}
		if row.Upkeep != nil && number(row.Upkeep.Failed) > 0 {
			notes = append(notes, fmt.Sprintf("%s had %s in the burst of %s.\n", row.Library, plural(*row.Upkeep.Failed, "error", "errors"), s.Name))
		}
		first := ""
		for _, m := range row.Trials {
			first = cmp.Or(first, m.FirstError)
		}
		if n := int(row.total(failures)); n > 0 {
			notes = append(notes, fmt.Sprintf("%s had %s in %s, the first being %q.\n", row.Library, plural(n, "error", "errors"), s.Name, first))
		}
	}
	return notes
}
