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

func TestPartiesOnAwkwardLinks(t *testing.T) {
	t.Parallel()
	onAwkwardLinks(t, func(t *testing.T, a, b *manager.Manager) {
		exerciseParties(t, a, b)
		lock(t, a, "vendor", manager.WithLimit(5), manager.WithWeight(3))
		lock(t, b, "vendor", manager.WithLimit(5))
		parties := awaitParties(t, a, "vendor", 2)
		require.ElementsMatch(t, []int{3, 1}, []int{parties[0].Permits, parties[1].Permits})
	})
}

func TestPartiesTakeOneRoundTripAndLeaveOutTheDead(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		a, b, dead := w.open(manager.Config{}), w.open(manager.Config{}), w.open(manager.Config{})
		lock(t, a, "job")
		w.queueUp(dead, "job")
		w.queueUp(b, "job")
		awaitParties(t, a, "job", 3)
		w.cutOff(dead, 10*time.Second)
		time.Sleep(3 * time.Second)
		require.Equal(t, roundTrip, timed(func() { require.Equal(t, b.Stats().Process, awaitParties(t, a, "job", 2)[1].Owner) }))
		time.Sleep(10 * time.Second)
	})
}
