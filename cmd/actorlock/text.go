package main

import (
	"bufio"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"
)

// visible returns text as it is if it can be read so, and otherwise quoted as in
// Go. Names and notes come from anywhere: a control or bidirectional character in
// one could forge a row, or give orders to the terminal.
func visible(text string) string {
	quoted := strconv.Quote(text)
	needsEscapes := quoted[1:len(quoted)-1] != text
	blursColumns := strings.TrimSpace(text) != text || strings.Contains(text, gap)
	if needsEscapes || blursColumns {
		return quoted
	}
	return text
}

const (
	gap = "  " // between columns

	// widestColumn is the most that a cell may widen its column to. A longer cell pushes only its
	// own row out of line, where text/tabwriter would widen every row.
	widestColumn = 120
)

// printTable prints rows in aligned columns. No row may have more cells than the last.
func printTable(rows [][]string) error {
	widths := make([]int, len(rows[len(rows)-1]))
	for _, row := range rows {
		for i, cell := range row {
			if width := utf8.RuneCountInString(cell); width <= widestColumn {
				widths[i] = max(widths[i], width)
			}
		}
	}
	out := bufio.NewWriter(os.Stdout)
	for _, row := range rows {
		line := ""
		for i, cell := range row {
			line += fmt.Sprintf("%-*s%s", widths[i], cell, gap)
		}
		_, _ = fmt.Fprintln(out, strings.TrimRight(line, " ")) // Flush reports it
	}
	return out.Flush()
}
