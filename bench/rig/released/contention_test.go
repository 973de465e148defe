//go:build released

package released_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// turns is how many the busiest process has in a contest. If a message were lost in each round,
// waiting out the default Recheck so often would take longer than patience.
const turns = 40

// A contest sets processes of both versions on one name.
type contest struct {
	goroutines int           // in each process
	recheck    time.Duration // 0 for the default
	fence      bool
}

func TestContention(t *testing.T) {
	eachSite(t, releases, func(t *testing.T, s site, old version) {
		for title, c := range map[string]contest{
			// Current processes may hand the key straight to each other here.
			"single goroutines":  {goroutines: 1},
			"several goroutines": {goroutines: 4},
			"by messages alone":  {goroutines: 1, recheck: never},
			"with tokens":        {goroutines: 4, recheck: never, fence: true},
		} {
			t.Run(title, func(t *testing.T) { c.run(t, s, old) })
		}
	})
}

func (c contest) run(t *testing.T, s site, old version) {
	s.Recheck = c.recheck
	var fleet []*process
	for _, v := range []version{old, old, current, current, current} {
		fleet = append(fleet, start(t, v, s.Settings))
	}
	w, r := newWitness(len(fleet)), request{Name: t.Name(), Fence: c.fence}

	gate := fleet[0].lock(t, r) // so that all start together
	ctx, fail := context.WithCancelCause(t.Context())
	defer time.AfterFunc(patience, func() { fail(errors.New("the contest stalled")) }).Stop()
	var contenders sync.WaitGroup
	for i, p := range fleet {
		for range c.goroutines {
			contenders.Go(func() {
				for ctx.Err() == nil && w.mostTurns() < turns {
					if err := visit(w, i, p.ask(r)); err != nil {
						fail(err)
					}
				}
			})
		}
	}
	fleet[0].awaitQueue(t, r.Name, len(fleet)-1)
	require.NoError(t, gate.unlock())
	contenders.Wait()

	t.Logf("turns: %v", w.turns)
	require.NoError(t, context.Cause(ctx))
	require.GreaterOrEqual(t, slices.Min(w.turns), turns/2, "a process was starved")
	for _, p := range fleet {
		p.awaitIdle(t, r.Name)
	}
}

func visit(w *witness, process int, outcome func() (hold, error)) error {
	h, err := outcome()
	if err != nil {
		return err
	}
	if err = w.enter(process, h.Token); err == nil {
		time.Sleep(time.Millisecond) // room for an intruder
		w.leave()
	}
	return errors.Join(err, h.unlock())
}
