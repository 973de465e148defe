package manager_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

type sight struct {
	manager.Status
	err error
}

// watch runs a Watch until the test ends, and closes the channel when the loop does.
func watch(ctx context.Context, m *manager.Manager, name string) <-chan sight {
	sights := make(chan sight, 10_000)
	go func() {
		defer close(sights)
		for s, err := range m.Watch(ctx, name) {
			sights <- sight{s, err}
		}
	}()
	return sights
}

// awaitSight passes over what a watcher sees until ok accepts it.
func awaitSight(t *testing.T, sights <-chan sight, ok func(manager.Status) bool) manager.Status {
	t.Helper()
	for {
		if seen := receive(t, sights); seen.err == nil && ok(seen.Status) {
			return seen.Status
		}
	}
}

func isFree(s manager.Status) bool { return !s.Locked }

func noted(note string) func(manager.Status) bool {
	return func(s manager.Status) bool { return s.Note == note }
}

func requireWatchEnds(t *testing.T, sights <-chan sight) {
	t.Helper()
	eventually(t, "the watch ends", func() bool {
		select {
		case seen, open := <-sights:
			require.NoError(t, seen.err)
			return !open
		default:
			return false
		}
	})
}

// exerciseWatch has b see each kind of change that a makes.
func exerciseWatch(t *testing.T, a, b *manager.Manager) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	sights := watch(ctx, b, "seen")
	require.Zero(t, awaitSight(t, sights, isFree))

	h := lock(t, a, "seen", manager.WithNote("first"))
	require.True(t, strings.HasPrefix(awaitSight(t, sights, noted("first")).Owner, a.Stats().Process))
	unlockEach(t, h)
	awaitSight(t, sights, isFree)

	h = lock(t, a, "seen", manager.WithShared())
	awaitSight(t, sights, func(s manager.Status) bool { return s.Sharers == 1 })
	second := lock(t, b, "seen", manager.WithShared())
	awaitSight(t, sights, func(s manager.Status) bool { return s.Sharers == 2 })
	unlockEach(t, h, second)
	awaitSight(t, sights, isFree)
	cancel()
	requireWatchEnds(t, sights)
}

// exerciseParties has b see a's hold and its own wait.
func exerciseParties(t *testing.T, a, b *manager.Manager) {
	t.Helper()
	h := lock(t, a, "party")
	waiter := queueUp(t, b, "party")
	got := awaitParties(t, b, "party", 2)
	require.Equal(t, status(t, b, "party").Owner, got[0].Owner)
	require.Equal(t, b.Stats().Process, got[1].Owner)
	unlockEach(t, h)
	unlockEach(t, granted(t, waiter))
}

func awaitParties(t *testing.T, m *manager.Manager, name string, n int) (parties []manager.Party) {
	t.Helper()
	eventually(t, "all parties show", func() bool {
		var err error
		parties, err = m.Parties(t.Context(), name)
		require.NoError(t, err)
		return len(parties) == n
	})
	return parties
}

// tracks reports whether the servers tell of changes. miniredis does not.
func (s suite) tracks() bool {
	for _, node := range s.clients[0].Nodes() {
		return node.Do(context.Background(), node.B().ClientTrackinginfo().Build()).Error() == nil
	}
	return false
}

func (s suite) WatchSeesEachChange(t *testing.T) {
	cfg := manager.Config{Recheck: 50 * time.Millisecond}
	if s.tracks() {
		cfg = manager.Config{Recheck: never, Lease: never} // so only a hint can tell
	}
	a, b := s.pair(t, cfg)
	exerciseWatch(t, a, b)
	s.awaitClean(t, a, b)
}

func (s suite) WatcherIsNoWaiter(t *testing.T) {
	a, b := s.pair(t, manager.Config{Recheck: 50 * time.Millisecond})
	h := lock(t, a, "job", manager.WithNote("held"))
	wanted := h.Wanted()
	sights := watch(t.Context(), b, "job")
	awaitSight(t, sights, noted("held"))
	require.NoError(t, h.Extend(t.Context(), never))

	require.True(t, awaitParties(t, a, "job", 1)[0].Holds)
	require.Empty(t, s.channels())
	require.Zero(t, b.Stats().Actors)
	select {
	case <-wanted:
		require.Fail(t, "the watcher was taken for a waiter")
	default:
	}
	require.NoError(t, b.Close(t.Context()))
	requireWatchEnds(t, sights)
}

func (s suite) PartiesAreHoldersAndThenWaitersInOrder(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	c, d := s.pair(t, manager.Config{})
	require.Empty(t, awaitParties(t, a, "job", 0))
	began := time.Now().Add(-time.Second)
	first := lock(t, a, "job", manager.WithShared(), manager.WithNote("one"))
	lock(t, b, "job", manager.WithShared(), manager.WithNote("two"))
	s.awaitSharersEverywhere(t, "job", 2)
	queueUp(t, d, "job")
	awaitParties(t, a, "job", 3)
	queueUp(t, c, "job")

	parties := awaitParties(t, a, "job", 4)
	for i, m := range []*manager.Manager{a, b, d, c} {
		p := parties[i]
		require.True(t, strings.HasPrefix(p.Owner, m.Stats().Process), "party %d is %s", i, p.Owner)
		require.Equal(t, i < 2, p.Holds)
		require.Equal(t, []string{"one", "two", "", ""}[i], p.Note)
		require.WithinRange(t, p.Since, began, time.Now().Add(time.Second))
	}
	removed, err := c.Revoke(t.Context(), "job", parties[1].Owner)
	require.NoError(t, err)
	require.True(t, removed)
	require.NoError(t, first.Err())

	s.do(t, "SET", "data", "secret")
	_, err = a.Parties(t.Context(), "data")
	require.Error(t, err)
	require.ErrorContains(t, err, "not a lock")
}
