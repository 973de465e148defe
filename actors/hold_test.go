package actors

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/actors/internal/lock"
	"github.com/actorlock/actorlock/internal/errs"
)

// A holder that Go preempts with the mutex would hold up its own renewal, and all that are behind that.
func TestAValidHoldIsReadWithNoMutex(t *testing.T) {
	r := newRegistry(slog.New(slog.DiscardHandler))
	c := claim(t, r, "job")
	require.NoError(t, <-c.Answer())

	c.mu.Lock()
	unlockInTheEnd := time.AfterFunc(5*time.Second, c.mu.Unlock)
	require.NoError(t, c.Err())
	require.Positive(t, c.ValidFor())
	require.NotZero(t, c.ValidUntil())
	require.True(t, unlockInTheEnd.Stop(), "they waited for the mutex")
	c.mu.Unlock()

	require.NoError(t, release(c))
	require.NoError(t, r.Close(t.Context()))
}

func TestAHoldThatHasEndedIsNotProlonged(t *testing.T) {
	r := newRegistry(slog.New(slog.DiscardHandler))
	for _, why := range []errs.Ending{errs.Lost, errs.Released} {
		var h hold
		h.begin(lock.Instant(time.Hour))
		h.end(why)
		inTime := h.prolong(r, lock.Instant(2*time.Hour))
		require.Equal(t, why != errs.Lost, inTime)
		left, ending := h.left(r.now())
		require.Zero(t, left)
		require.Equal(t, why, ending)
	}
}

func TestAProlongedHoldsTimerFiresOnlyAtItsNewDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRegistry(slog.New(slog.DiscardHandler))
		var fired atomic.Bool
		h := hold{signals: &signals{timer: time.AfterFunc(lease30, func() { fired.Store(true) })}}
		h.begin(r.now() + lock.Instant(lease30))
		time.Sleep(10 * time.Second)
		require.True(t, h.prolong(r, r.now()+lock.Instant(lease30)))

		time.Sleep(lease30 - time.Nanosecond)
		synctest.Wait()
		require.False(t, fired.Load())
		time.Sleep(time.Nanosecond)
		synctest.Wait()
		require.True(t, fired.Load())
	})
}

// A caller that has seen one context end at Close asks Err, and then looks at another context.
func TestAHoldIsReadOnlyAfterCloseHasEndedAllItsContexts(t *testing.T) {
	r := newRegistry(slog.New(slog.DiscardHandler))
	var h hold
	h.begin(lock.Instant(time.Hour))
	read := make(chan struct{})
	var cancel context.CancelCauseFunc = func(error) {
		go func() {
			h.left(r.now())
			close(read)
		}()
		select {
		case <-read:
			t.Error("it was read while its contexts were being ended")
		case <-time.After(100 * time.Millisecond):
		}
	}
	h.bind(r, &cancel)
	h.announceClose()
	<-read
	h.Unbind(&cancel)
	h.end(errs.Released)
}
