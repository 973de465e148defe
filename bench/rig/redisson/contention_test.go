//go:build redisson

package redisson_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/overlap"
)

const javaThreads = 3

// contend sets Go processes and Java threads on one lock, until each has had its share.
func (f *fleet) contend(t *testing.T, k kind, name string) []overlap.Visit {
	w := newWitness(t)
	stopGo := f.startWorkers(t, name, k == fenced, w)

	var threads [javaThreads]rlock
	for i := range threads {
		threads[i] = f.java.open(t, k, name)
	}
	stopJava := repeat(javaThreads, func(i int) (err error) {
		time.Sleep(rand.N(20 * time.Millisecond)) // Java threads that never pause can starve Go
		v := overlap.Visit{Who: fmt.Sprint("java", i)}
		if k == fenced {
			v.Token, err = threads[i].lockAndGetToken()
		} else {
			err = threads[i].lock()
		}
		if err != nil {
			return err
		}
		return errors.Join(w.record(v), threads[i].unlock())
	})
	func() {
		defer func() { assert.NoError(t, stopJava()) }()
		w.await(t, workers+javaThreads, 20, 100)
	}()
	stopGo()

	visits, err := w.Visits()
	require.NoError(t, err)
	return visits
}

func (f *fleet) plainContention(t *testing.T, name string) { f.contend(t, plain, name) }

func (f *fleet) tokensRise(t *testing.T, name string) {
	var last overlap.Visit
	for _, v := range f.contend(t, fenced, name) {
		require.Greater(t, v.Token, last.Token, "%s after %s", v.Who, last.Who)
		last = v
	}
}

func (f *fleet) javaGetsABusyLock(t *testing.T, name string) {
	w := newWitness(t)
	stop := f.startWorkers(t, name, false, w)
	java := f.java.open(t, plain, name)

	waits := make([]time.Duration, 20)
	for i := range waits {
		start := time.Now()
		require.NoError(t, java.lock())
		waits[i] = time.Since(start)
		require.NoError(t, w.record(overlap.Visit{Who: "java"}))
		require.NoError(t, java.unlock())
		w.await(t, workers+1, 1, 2*(i+1)) // Go has the lock back
	}
	stop()
	t.Logf("median %v, longest %v", median(waits), slices.Max(waits))
	require.Less(t, slices.Max(waits), time.Second)
}
