//go:build released

package released_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// A witness is told as each holder enters and leaves. It lives in the test's own process, so what
// it sees owes nothing to Redis or to clocks.
type witness struct {
	mu     sync.Mutex
	inside bool
	last   int // the process that entered last
	token  int64
	turns  []int // by process: how often it has followed another
}

func newWitness(processes int) *witness { return &witness{last: -1, turns: make([]int, processes)} }

func (w *witness) enter(process int, token int64) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.inside:
		return fmt.Errorf("two holders at once: processes %d and %d", w.last, process)
	case token <= w.token && w.token != 0:
		return fmt.Errorf("process %d has token %d, after process %d had %d", process, token, w.last, w.token)
	case process != w.last:
		w.turns[process]++
	}
	w.inside, w.last, w.token = true, process, token
	return nil
}

func (w *witness) leave() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inside = false
}

func (w *witness) mostTurns() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Max(w.turns)
}

func TestWitnessObjects(t *testing.T) {
	w := newWitness(2)
	require.NoError(t, w.enter(0, 5))
	require.ErrorContains(t, w.enter(1, 6), "two holders")
	w.leave()
	require.ErrorContains(t, w.enter(1, 5), "token")
	require.NoError(t, w.enter(1, 6))
}
