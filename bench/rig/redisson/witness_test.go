//go:build redisson

package redisson_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/overlap"
)

// A witness is the log of one contest between Go processes and Java threads.
type witness struct{ overlap.Log }

func newWitness(t *testing.T) witness { return witness{overlap.NewLog(t)} }

// record is the critical section.
func (w witness) record(v overlap.Visit) error {
	return w.Record(v, func() { time.Sleep(time.Millisecond) })
}

func byJava(v overlap.Visit) bool { return strings.HasPrefix(v.Who, "java") }

// await waits until so many parties have each made so many visits, and the lock has
// crossed between Go and Java so many times. It fails as soon as two visits overlap,
// or once it has come no closer for a long time.
func (w witness) await(t *testing.T, parties, each, crossings int) {
	t.Helper()
	deadline, best := time.Now().Add(patience), 0
	for range time.Tick(20 * time.Millisecond) {
		visits, err := w.Visits()
		require.NoError(t, err)
		counts, served, crossed := map[string]int{}, 0, 0
		for i, v := range visits {
			counts[v.Who]++
			if counts[v.Who] == each {
				served++
			}
			if i > 0 && byJava(v) != byJava(visits[i-1]) {
				crossed++
			}
		}
		if served >= parties && crossed >= crossings {
			return
		}
		if progress := served + min(crossed, crossings); progress > best {
			deadline, best = time.Now().Add(patience), progress
		}
		require.True(t, time.Now().Before(deadline), "only %d crossings; visits: %v", crossed, counts)
	}
}
