//go:build released

package released_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

// These tests take locks of kinds that the first release has never heard of, and show what a plain
// caller of each release makes of them. The current version runs in the test's own process.

func (s site) manager(t *testing.T) *manager.Manager {
	t.Helper()
	m, err := s.Open()
	require.NoError(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		assert.NoError(t, m.Close(ctx))
	})
	return m
}

// ask starts a call to Lock on a new manager, and returns a function that waits for its outcome.
func (s site) ask(t *testing.T, name string, opts ...manager.Option) (outcome func() (*manager.Hold, error)) {
	m, done := s.manager(t), make(chan struct{})
	var h *manager.Hold
	var err error
	go func() {
		defer close(done)
		h, err = m.Lock(t.Context(), name, slices.Concat(opts, []manager.Option{manager.WithWait(patience)})...)
	}()
	return func() (*manager.Hold, error) {
		<-done
		return h, err
	}
}

func (s site) sharing() map[string]manager.Option {
	options := map[string]manager.Option{"readers": manager.WithShared()}
	if !s.isRedlock() { // Redlock has no limits
		options["permits"] = manager.WithLimit(3)
	}
	return options
}

func TestReleasedProcessIsAWriter(t *testing.T) {
	eachSite(t, releases, func(t *testing.T, s site, old version) {
		writer := start(t, old, s.Settings)
		for title, share := range s.sharing() {
			t.Run(title, func(t *testing.T) {
				name := t.Name()
				first, second := granted(t, s.ask(t, name, share)), granted(t, s.ask(t, name, share))
				writer.requireTaken(t, name)
				write := writer.ask(request{Name: name})
				s.awaitSleep(t, writer, name, 1)

				// There is room for these, but they came after the writer.
				third := s.ask(t, name, share)
				s.awaitSleep(t, writer, name, 2)
				fourth := s.ask(t, name, share)
				require.NoError(t, first.Unlock())
				s.awaitSleep(t, writer, name, 3)

				require.NoError(t, second.Unlock())
				written := granted(t, write)
				s.awaitSleep(t, writer, name, 2)

				// A process of the first release wakes only the first, and yet both must enter.
				require.NoError(t, written.unlock())
				for _, h := range []*manager.Hold{granted(t, third), granted(t, fourth)} {
					writer.requireTaken(t, name)
					require.NoError(t, h.Unlock())
				}
				writer.awaitIdle(t, name)
			})
		}
	})
}

// respects has p, which uses only the released API, meet each new kind of lock that s takes.
func (s site) respects(t *testing.T, p *process) {
	options := s.sharing()
	const note = "nightly export"
	options[note] = manager.WithNote(note)
	for title, option := range options {
		t.Run(title, func(t *testing.T) {
			name := t.Name()
			h := granted(t, s.ask(t, name, option, manager.WithFixedLease(never)))
			p.requireTaken(t, name)
			status := p.status(t, name)
			require.True(t, status.Locked)
			require.InEpsilon(t, never, status.TTL, 0.05)
			if title == note {
				full, err := s.manager(t).Status(t.Context(), name)
				require.NoError(t, err)
				require.Equal(t, note, full.Note)
				require.Equal(t, full.Owner, status.Owner)
				require.WithinDuration(t, time.Now(), status.Since, patience)
			}
			waiter := p.ask(request{Name: name})
			s.awaitSleep(t, p, name, 1)
			require.NoError(t, h.Unlock())
			require.NoError(t, granted(t, waiter).unlock())

			h = granted(t, s.ask(t, name, option, manager.WithFixedLease(never)))
			p.forceUnlock(t, name)
			next := p.lock(t, request{Name: name})
			require.ErrorIs(t, h.Unlock(), manager.ErrLost)
			require.NoError(t, next.unlock())
		})
	}
}

func TestReleasedProcessRespectsNewLocks(t *testing.T) {
	eachSite(t, releases, func(t *testing.T, s site, old version) { s.respects(t, start(t, old, s.Settings)) })
}

// One service may use the new features while another still has the released ACL.
func TestReleasedACLMeetsNewLocks(t *testing.T) {
	onSite(t, standalone, releases, func(t *testing.T, s site, old version) {
		limited := s.restricted(t, old)
		s.Prefix = limited.Prefix
		for _, v := range []version{old, current} {
			t.Run(string(v), func(t *testing.T) {
				p := start(t, v, limited.Settings)
				s.respects(t, p)
				limited.requireQuiet(t, p)
			})
		}
	})
}

func TestReleasedProcessRespectsATransfer(t *testing.T) {
	eachSite(t, releases, func(t *testing.T, s site, old version) {
		name, outsider := t.Name(), start(t, old, s.Settings)
		first := granted(t, s.ask(t, name, manager.WithFence()))
		ticket, err := first.Transfer(t.Context(), never)
		require.NoError(t, err)
		outsider.requireTaken(t, name)
		require.InEpsilon(t, never, outsider.status(t, name).TTL, 0.05)
		waiter := outsider.ask(request{Name: name, Fence: true})
		s.awaitSleep(t, outsider, name, 1)

		resumed, err := s.manager(t).Resume(t.Context(), name, ticket, manager.WithFence())
		require.NoError(t, err)
		s.awaitSleep(t, outsider, name, 1)
		require.NoError(t, resumed.Unlock())
		last := granted(t, waiter)
		require.IsIncreasing(t, []int64{first.Fence(), resumed.Fence(), last.Token})
		require.NoError(t, last.unlock())
	})
}

func TestALapsedTicketLeavesAReleasedHolderAlone(t *testing.T) {
	onSite(t, standalone, releases, lapse)
}

func lapse(t *testing.T, s site, old version) {
	const reserved = 300 * time.Millisecond
	name := t.Name()
	outsider, first := start(t, old, s.Settings), granted(t, s.ask(t, name))
	asked := time.Now()
	ticket, err := first.Transfer(t.Context(), reserved)
	require.NoError(t, err)
	h := outsider.lock(t, request{Name: name})
	require.GreaterOrEqual(t, time.Since(asked), reserved)

	_, err = s.manager(t).Resume(t.Context(), name, ticket)
	require.ErrorIs(t, err, manager.ErrLost)
	require.NoError(t, h.unlock())
}
