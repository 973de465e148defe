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
