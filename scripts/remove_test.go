package scripts_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store"
)

// grace is how long a broken holder has to let go.
const grace = 500 * time.Millisecond

func TestRepeatedBreaksProlongNothing(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	for name, request := range map[string]store.Request{"lock": take(2), "share": share(2, 1, 2)} {
		for _, left := range []time.Duration{lease, grace / 2} {
			s.reset(t)
			s.expect(store.Done, "a", request)
			s.pass(lease - left)
			_, err := s.remove(job, "actorlock/a:2", true)
			require.NoError(t, err)
			require.Equal(t, min(left, grace), s.ttl(job), name)

			s.pass(100*time.Millisecond + 300*time.Microsecond)
			before := s.keys()
			for _, owner := range []string{"actorlock/a:2", "actorlock/a:0", "actorlock/a:0"} { // later callers see the broken one
				removal, err := s.remove(job, owner, true)
				require.NoError(t, err)
				require.True(t, removal.Unfinished)
				require.Equal(t, before, s.keys(), name)
				require.NotContains(t, s.last.commands, "PEXPIRE job", "a real clock may tick between PTTL and PEXPIRE")
			}
		}
	}
}

func TestABrokenHolderIsToldAndKeepsOthersOutUntilItLetsGo(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", take(2))
	s.expect(store.Done, "a", store.Request{Op: store.Check, Serial: 2})
	removal, err := s.remove(job, "actorlock/a:2", true)
	require.NoError(t, err)
	require.Equal(t, []string{"actorlock/a:2"}, removal.Fields)
	require.Contains(t, s.last.messages, notice("a"))

	require.True(t, s.expect(store.Lost, "a", renew(2, 2, lease)).Broken)
	s.expect(store.Lost, "a", store.Request{Op: store.Check, Serial: 2})
	s.expect(store.Lost, "a", restore(2))
	require.Equal(t, []string{"job for 500 ms: actorlock/a:0=1"}, s.keys())

	s.expect(store.Refused, "b", heir(take(8)))
	require.True(t, s.expect(store.Lost, "a", release(2)).Broken)
	require.Equal(t, []string{"actorlock/b:8"}, s.fields())

	removal, err = s.remove(job, "actorlock/a:2", true)
	require.NoError(t, err)
	require.Equal(t, store.Removal{}, removal, "a late break leaves the next holder alone")
}

func TestOneShareCanBeBrokenAlone(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", share(2, 1, 2))
	s.expect(store.Done, "b", share(2, 1, 2))
	_, err := s.remove(job, "actorlock/a:2", false)
	require.NoError(t, err)
	require.Equal(t, lease, s.ttl(job))
	s.expect(store.Lost, "a", renewShare(2, 4, 1))
	s.expect(store.Done, "b", renewShare(2, 4, 1))
	s.expect(store.Refused, "c", share(2, 1, 2))
	s.pass(grace)
	s.expect(store.Done, "c", share(4, 1, 2))
}

func TestABreakWakesTheFirstInLine(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", take(2))
	s.expect(store.Refused, "b", waiting(take(2)))
	_, err := s.remove(job, "actorlock/a:2", true)
	require.NoError(t, err)
	require.Contains(t, s.last.messages, wake("b", "0"), "a dead holder sends no release")
}
