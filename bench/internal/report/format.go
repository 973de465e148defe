package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

var english = message.NewPrinter(language.English)

func count(x float64) string {
	return english.Sprintf("%.0f", x)
}

// figure keeps three significant digits, which is more than a run can repeat.
func figure(x float64) string {
	text := strconv.FormatFloat(x, 'g', 3, 64)
	x, _ = strconv.ParseFloat(text, 64)
	if x >= 1000 {
		return count(x)
	}
	return strconv.FormatFloat(math.Round(x*1e4)/1e4, 'f', -1, 64)
}

func percent(part float64) string {
	return figure(100*part) + "%"
}

func wholePercent(part float64) string {
	return count(100*part) + "%"
}

func duration(seconds float64) string {
	switch {
	case seconds == 0:
		return "0"
	case seconds < 999.5e-6:
		return figure(seconds*1e6) + " µs"
	case seconds < 999.5e-3:
		return figure(seconds*1e3) + " ms"
	default:
		return figure(seconds) + " s"
	}
}

func plural(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return count(float64(n)) + " " + many
}

// table lays out a Markdown table that also lines up as plain text. The first row is the heading.
// The first labels columns are text, and the rest are figures.
func table(labels int, rows [][]string) string {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell), 3)
		}
	}
	rule := make([]string, len(widths))
	for i, width := range widths {
		rule[i] = strings.Repeat("-", width-1) + ":"
		if i < labels {
			rule[i], widths[i] = strings.Repeat("-", width), -width
		}
	}
	var b strings.Builder
	for _, row := range append([][]string{rows[0], rule}, rows[1:]...) {
		for i, cell := range row {
			fmt.Fprintf(&b, "| %*s ", widths[i], cell)
		}
		b.WriteString("|\n")
	}
	return b.String()
}
