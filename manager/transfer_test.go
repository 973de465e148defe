package manager_test

import (
	"context"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

func (s suite) TransferPassesAllWaiters(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	h := lock(t, a, "job", manager.WithFence())
	ctx := h.Context()
	local, remote := queueUp(t, a, "job"), queueUp(t, b, "job")
	ticket := transfer(t, h, never)
	require.Equal(t, url.QueryEscape(ticket), ticket)
	requireEnds(t, ctx, manager.ErrReleased)
	requireOnly(t, h.Unlock(), manager.ErrReleased)
	requireOnly(t, errorOf(h.Transfer(t.Context(), never)), manager.ErrReleased)
	require.Greater(t, status(t, b, "job").TTL, never/2)

	resumed, err := b.Resume(t.Context(), "job", " "+ticket+"\r\n", manager.WithFence(), manager.WithNote("worker"))
	require.NoError(t, err)
	require.Greater(t, resumed.Fence(), h.Fence())
	now := status(t, a, "job")
	require.Equal(t, "worker", now.Note)
	require.LessOrEqual(t, now.TTL, 30*time.Second, "the lease is its own")
	for _, m := range []*manager.Manager{a, b} {
		requireOnly(t, errorOf(m.Resume(resumed.Context(), "job", ticket)), manager.ErrLost)
	}
	require.NoError(t, resumed.Err())
	require.Zero(t, len(local)+len(remote))

	unlockEach(t, resumed)
	for range 2 {
		select {
		case next := <-local:
			unlockEach(t, next.hold)
		case next := <-remote:
			unlockEach(t, next.hold)
		case <-time.After(patience):
			require.FailNow(t, "a waiter was forgotten")
		}
	}
}

func (s suite) TransferFromInsideDoOutlivesItsManager(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	var ticket string
	require.NoError(t, a.Do(t.Context(), "job", func(ctx context.Context) (err error) {
		ticket, err = manager.FromContext(ctx, "job").Transfer(ctx, never)
		return err
	}))
	requireTaken(t, a, "job")
	require.NoError(t, a.Close(t.Context()))
	requireTaken(t, b, "job")

	for range 2 { // and on again, within one process
		h, err := b.Resume(t.Context(), "job", ticket, manager.WithWait(0))
		require.NoError(t, err)
		ticket = transfer(t, h, never)
	}
	h, err := b.Resume(t.Context(), "job", ticket)
	require.NoError(t, err)
	unlockEach(t, h)
	s.awaitClean(t, b)
}

func (s suite) TicketWorksOnce(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	ticket := transfer(t, lock(t, a, "job"), never)
	var results [6]error
	crowd(len(results), len(results), func(i int) {
		results[i-1] = errorOf([]*manager.Manager{a, b}[i%2].Resume(t.Context(), "job", ticket, manager.WithWait(patience)))
	})
	winners := 0
	for _, err := range results {
		if err == nil {
			winners++
		} else {
			requireOnly(t, err, manager.ErrLost)
		}
	}
	require.Equal(t, 1, winners)
}

func (s suite) TicketLapses(t *testing.T) {
	slow(t)
	const d = 300 * time.Millisecond
	a, b := s.pair(t, manager.Config{})
	h := lock(t, a, "job")
	began := time.Now()
	ticket := transfer(t, h, d)
	next := lock(t, b, "job")
	require.GreaterOrEqual(t, time.Since(began), d)
	requireOnly(t, errorOf(a.Resume(t.Context(), "job", ticket)), manager.ErrLost)
	unlockEach(t, next)
	requireOnly(t, errorOf(a.Resume(t.Context(), "job", ticket)), manager.ErrLost)
	s.awaitClean(t, a, b)
}

func (s suite) BadResumeLeavesTheTicketGood(t *testing.T) {
	m := s.open(t, manager.Config{})
	ticket := transfer(t, lock(t, m, "job"), never)
	bad := []string{"", " ", "ticket", ticket[1:], ticket[:len(ticket)-1], ticket + "A", `"` + ticket + `"`, strings.Repeat("A", 1<<20)}
	for i := range ticket {
		bad = append(bad, ticket[:i]+string(rune(ticket[i]^1))+ticket[i+1:])
	}
	for _, garbled := range bad {
		requireOnly(t, errorOf(m.Resume(t.Context(), "job", garbled)), manager.ErrInvalid)
	}
	requireOnly(t, errorOf(m.Resume(t.Context(), "other", ticket)), manager.ErrInvalid)
	for _, opt := range []manager.Option{manager.WithShared(), manager.WithLimit(2), manager.WithFixedLease(1)} {
		requireOnly(t, errorOf(m.Resume(t.Context(), "job", ticket, opt)), manager.ErrInvalid)
	}
	require.ErrorIs(t, errorOf(m.Resume(cancelled(), "job", ticket)), context.Canceled)
	require.NoError(t, errorOf(m.Resume(t.Context(), "job", ticket)))
}

func (s suite) RefusedTransferLeavesTheHold(t *testing.T) {
	m := s.open(t, manager.Config{})
	outer := lock(t, m, "job")
	inner := nest(t, m, outer)
	all := granted(t, goLockAll(t.Context(), m, []string{"x", "y"}))
	for want, holds := range map[string][]*manager.Hold{
		"shared":      {lock(t, m, "read", manager.WithShared())},
		"re-entered":  {outer, inner},
		"WithMinHold": {lock(t, m, "kept", manager.WithMinHold(time.Second))},
		"LockAll":     {all, manager.FromContext(all.Context(), "y")},
	} {
		for _, h := range holds {
			_, err := h.Transfer(t.Context(), never)
			requireOnly(t, err, manager.ErrInvalid)
			require.ErrorContains(t, err, want)
			require.NoError(t, h.Err())
		}
	}
	unlockEach(t, inner)
	requireOnly(t, errorOf(outer.Transfer(t.Context(), 30)), manager.ErrInvalid)
	require.ErrorIs(t, errorOf(outer.Transfer(cancelled(), never)), context.Canceled)
	transfer(t, outer, never)
}

func (s suite) LostHoldGivesNoTicket(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	h := lock(t, a, "job")
	var successor *manager.Hold
	eventually(t, "the key is gone", func() bool { // on Redlock, a renewal between two of the deletions restores it
		s.do(t, "DEL", "job")
		successor, _ = b.TryLock(t.Context(), "job")
		return successor != nil
	})
	ticket, err := h.Transfer(t.Context(), never)
	requireOnly(t, err, manager.ErrLost)
	require.Empty(t, ticket)
	unlockEach(t, successor)
	s.awaitClean(t, a, b)
}

func TestTransferThatIsCutShortLeavesNoReservation(t *testing.T) {
	overSlowLink(t, func(t *testing.T, a, b *manager.Manager) {
		h := lock(t, a, "job")
		ctx, cancel := context.WithTimeout(t.Context(), roundTrip/2)
		defer cancel()
		ticket, err := h.Transfer(ctx, never)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Empty(t, ticket)
		requireOnly(t, h.Err(), manager.ErrReleased)
		lock(t, b, "job")
	})
}

func TestResumeThatIsCutShortLeavesTheTicketGood(t *testing.T) {
	overSlowLink(t, func(t *testing.T, a, b *manager.Manager) {
		ticket := transfer(t, lock(t, a, "job"), never)
		requireOnly(t, errorOf(b.Resume(t.Context(), "job", ticket, manager.WithWait(roundTrip/2))), manager.ErrUnavailable)
		awaitIdle(t, b)
		requireTaken(t, a, "job")
		require.NoError(t, errorOf(a.Resume(t.Context(), "job", ticket)))
	})
}

func TestTransferAndResumeInAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := managertest.NewServer(t)
		m := srv.Manager(manager.Config{})
		ticket, h := transfer(t, lock(t, m, "passed on"), never), lock(t, m, "job")
		srv.Down()
		requireOnly(t, errorOf(h.Transfer(t.Context(), never)), manager.ErrUnavailable)

		time.AfterFunc(5*time.Second, srv.Up)
		resumed, err := m.Resume(t.Context(), "passed on", ticket)
		require.NoError(t, err)
		unlockEach(t, resumed)
		time.Sleep(2 * time.Second)
		require.Empty(t, srv.Held())
	})
}

// Tickets wait in queues while programs are upgraded.
func TestTicketFormatIsStable(t *testing.T) {
	const ticket = "AAAADfhHWABxAc5CYWN0b3Jsb2NrL2gvMS9YOlkvdHJhbnNmZXI"
	m := managertest.NewServer(t).Manager(manager.Config{Prefix: "app:"})
	requireOnly(t, errorOf(m.Resume(t.Context(), "job", ticket)), manager.ErrLost) // lapsed, and not garbled
	requireOnly(t, errorOf(managertest.NewServer(t).Manager(manager.Config{}).Resume(t.Context(), "job", ticket)), manager.ErrInvalid)
}

func TestOnlyAConfirmedTransferGivesATicket(t *testing.T) {
	t.Parallel()
	primary, replica, link := replicated(t)
	m := open(t, manager.Config{Replicas: 1, Timeout: time.Second}, primary.URL())
	ticket := transfer(t, lock(t, m, "job"), never)
	require.Greater(t, number(t, replica, "TTL", "job"), 60)
	h, err := m.Resume(t.Context(), "job", ticket)
	require.NoError(t, err)

	link.Silence()
	requireOnly(t, errorOf(h.Transfer(t.Context(), never)), manager.ErrUnavailable)
	awaitClean(t, primary, m)
}

func TestTransferKeepsADeadlineThatWasPutOnTheHoldsContext(t *testing.T) {
	overSlowLink(t, func(t *testing.T, a, _ *manager.Manager) {
		h := lock(t, a, "job")
		ctx, cancel := context.WithTimeout(h.Context(), roundTrip/2)
		defer cancel()
		require.ErrorIs(t, errorOf(h.Transfer(ctx, never)), context.DeadlineExceeded)
	})
}

func (s suite) NoteFollowsATransfer(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	h := lock(t, a, "job", manager.WithNote("order 42"))
	s.awaitEverywhere(t, "job")
	ticket := transfer(t, h, never)
	require.Equal(t, "order 42", status(t, b, "job").Note)
	require.NoError(t, errorOf(b.Resume(t.Context(), "job", ticket)))
	require.Empty(t, status(t, b, "job").Note)
}

func TestResumeThatIsUndonePutsTheNoteBack(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		a, b := w.open(manager.Config{}), w.open(manager.Config{})
		ticket := transfer(t, lock(t, a, "job", manager.WithNote("order 42")), never)
		before := status(t, a, "job")
		for _, cutOff := range []time.Duration{0, 5 * time.Second} { // the grant comes late, or never
			ctx, cancel := context.WithTimeout(t.Context(), roundTrip*3/2)
			time.AfterFunc(roundTrip*5/4, func() { w.cutOff(b, cutOff) })
			calls := b.Stats().RedisCalls
			require.ErrorIs(t, errorOf(b.Resume(ctx, "job", ticket, manager.WithNote("resumed"))), context.DeadlineExceeded)
			cancel()
			time.Sleep(10 * time.Second)
			require.GreaterOrEqual(t, b.Stats().RedisCalls, calls+2, "it took the key, and gave it back")
			after := status(t, a, "job")
			require.Equal(t, []string{before.Owner, "order 42"}, []string{after.Owner, after.Note})
		}
	})
}
