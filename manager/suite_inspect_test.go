package manager_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

func listed(t *testing.T, m *manager.Manager, prefix string) map[string]manager.Status {
	t.Helper()
	locks := map[string]manager.Status{}
	for entry, err := range m.List(t.Context(), prefix) {
		require.NoError(t, err)
		require.NotContains(t, locks, entry.Name)
		locks[entry.Name] = entry.Status
	}
	return locks
}

// listError returns what ends a listing.
func listError(ctx context.Context, m *manager.Manager) (err error) {
	for _, err = range m.List(ctx, "") {
	}
	return err
}

func (s suite) NoteIsData(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	for _, note := range []string{"", "nightly report", "1", "-4.2e1", " \x00\n\xff'\"é", strings.Repeat("n", 256)} {
		for _, mode := range []manager.Option{nil, manager.WithShared()} {
			h := lock(t, a, "job", manager.WithNote(note), mode)
			for _, got := range []string{status(t, b, "job").Note, listed(t, b, "")["job"].Note} {
				require.Equal(t, []rune(note), []rune(got)) // miniredis replaces a byte that is not UTF-8
			}
			unlockEach(t, h)
			s.awaitClean(t, a)
		}
	}
	require.Zero(t, status(t, b, "job"))
}

func (s suite) NoteFollowsAHandoff(t *testing.T) {
	m := s.open(t, manager.Config{Turn: time.Second})
	first := lock(t, m, "job", manager.WithNote("first"))
	second := queueUp(t, m, "job", manager.WithNote("second"))
	unlockEach(t, first)
	h := granted(t, second)
	eventually(t, "the note shows", func() bool { return status(t, m, "job").Note == "second" })
	unlockEach(t, h)
}

func (s suite) ListShowsOurLocksAndNothingElse(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	require.Empty(t, listed(t, b, ""))
	names := []string{"a*", "a*b", "a?", "a[b]", `a\`, "ab", "{tag}"}
	for _, name := range names {
		lock(t, a, name, manager.WithFence())
	}
	queueUp(t, b, "ab")
	s.do(t, "SET", "a string", "secret")
	s.do(t, "HSET", "a hash", "secret", "1")

	all := listed(t, b, "")
	require.Equal(t, names, slices.Sorted(maps.Keys(all)))
	got, want := all["ab"], status(t, b, "ab")
	require.Positive(t, got.TTL)
	got.TTL = want.TTL
	require.Equal(t, want, got)
	for prefix, want := range map[string][]string{"a*": {"a*", "a*b"}, "a?": {"a?"}, "a[": {"a[b]"}, `a\`: {`a\`}, "{": {"{tag}"}, "*": nil} {
		require.Equal(t, want, slices.Sorted(maps.Keys(listed(t, b, prefix))), prefix)
	}

	for _, err := range b.List(t.Context(), "") {
		require.NoError(t, err)
		break // the runtime panics if it goes on
	}
	require.ErrorIs(t, listError(cancelled(), b), context.Canceled)
	require.NoError(t, b.Close(t.Context()))
	requireOnly(t, listError(t.Context(), b), manager.ErrClosed)
}

func (s suite) RevokeSparesTheSuccessor(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	revoke := func(m *manager.Manager, owner string) bool {
		removed, err := m.Revoke(t.Context(), "job", owner)
		require.NoError(t, err)
		return removed
	}
	stuck := lock(t, a, "job", manager.WithFixedLease(never))
	s.awaitEverywhere(t, "job") // or a key that came late would be there for the second Revoke
	owner := status(t, b, "job").Owner
	require.False(t, revoke(b, a.Stats().Process), "a part of an owner is not that owner")
	require.True(t, revoke(b, owner+"\n"))
	requireEnds(t, stuck.Context(), manager.ErrLost)
	require.False(t, revoke(b, owner))

	successor := lock(t, a, "job")
	require.False(t, revoke(b, owner))
	for _, empty := range []string{"", " "} {
		requireOnly(t, errorOf(b.Revoke(t.Context(), "job", empty)), manager.ErrInvalid)
	}
	require.NoError(t, successor.Err())
	require.True(t, revoke(a, status(t, a, "job").Owner))
	requireOnly(t, successor.Err(), manager.ErrLost) // at once, in the manager that did it

	ticket := transfer(t, lock(t, a, "job"), never)
	require.True(t, revoke(b, status(t, b, "job").Owner))
	requireOnly(t, errorOf(b.Resume(t.Context(), "job", ticket)), manager.ErrLost)
}

func (s suite) RevokeRemovesOneSharer(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	read, began := manager.WithShared(), time.Now()
	first, second, other := lock(t, a, "job", read), lock(t, a, "job", read), lock(t, b, "job", read)
	s.awaitSharersEverywhere(t, "job", 2)
	before := status(t, b, "job")
	require.Equal(t, 2, before.Sharers)
	require.True(t, strings.HasPrefix(before.Owner, a.Stats().Process), "the one that came first")
	require.WithinDuration(t, began, before.Since, patience)
	require.NoError(t, first.Extend(t.Context(), never), "a renewal does not change who the owner is")

	removed, err := b.Revoke(t.Context(), "job", before.Owner)
	require.NoError(t, err)
	require.True(t, removed)
	requireEnds(t, first.Context(), manager.ErrLost)
	requireEnds(t, second.Context(), manager.ErrLost)
	require.Equal(t, 1, status(t, b, "job").Sharers)
	unlockEach(t, other)
}

func (s suite) StatsNameTheOldestHolds(t *testing.T) {
	m, began := s.open(t, manager.Config{}), time.Now()
	names := numbered(12)
	slices.Reverse(names)
	var holds []*manager.Hold
	for _, name := range names {
		holds = append(holds, lock(t, m, name, manager.WithNote("for "+name)))
	}
	unlockEach(t, holds[0])

	oldest := m.Stats().OldestHolds
	require.Len(t, oldest, 10)
	for i, h := range oldest {
		require.Equal(t, manager.Holding{Name: names[i+1], Note: "for " + names[i+1], Since: h.Since, Caller: h.Caller}, h)
		require.WithinRange(t, h.Since, began.Add(-time.Millisecond), time.Now())
	}
	unlockEach(t, holds[1:]...)
	awaitIdle(t, m)
	require.Empty(t, m.Stats().OldestHolds)
}
