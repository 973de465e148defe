package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// longestGap is the most that a name may go without a holder, under the default lease. A failover
// stops it for a few seconds. A key whose release was lost stays for two thirds of a lease or more.
const longestGap = defaultLease / 3

// strandings describes each time that a name stayed taken with no holder. Every name is asked for
// all the time, so that shows as a gap between its holds.
func strandings(holds []*hold) (found []string) {
	holds = slices.SortedFunc(slices.Values(holds), func(a, b *hold) int { return cmp.Compare(a.granted, b.granted) })
	var last *hold // that was the last to end, so far
	for _, next := range holds {
		if last != nil && next.granted > last.lastSeen().add(longestGap) {
			gap := time.Duration(next.granted - last.lastSeen()).Round(time.Millisecond)
			found = append(found, fmt.Sprintf("stranded for %v after %v", gap, last))
		}
		if last == nil || next.lastSeen() > last.lastSeen() {
			last = next
		}
	}
	return found
}
