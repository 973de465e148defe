package scripts_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store"
)

func TestOnlyACheckInShortensAKey(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", take(2))
	s.expect(store.Done, "a", renew(2, 2, time.Hour))
	require.True(t, s.expect(store.Done, "a", renew(2, 2, lease)).Overlong)
	require.Equal(t, time.Hour, s.ttl(job))

	s.expect(store.Done, "a", renew(2, 4, lease))
	s.expect(store.Lost, "a", renew(2, 2, time.Hour))
	require.Equal(t, []string{"job for 30000 ms: actorlock/a:4=1"}, s.keys())
}

func TestARenewalAddsNoPermits(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", share(2, 2, 2))
	s.expect(store.Done, "a", renewShare(2, 4, 1))
	s.expect(store.Done, "b", share(2, 1, 2))
	s.expect(store.Lost, "a", renewShare(2, 6, 2))
}

func TestAHolderThatAsksForAnAlertHearsOfTheFirstWaiter(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", take(2))
	alert := renew(2, 2, lease)
	alert.Alert = true
	require.False(t, s.expect(store.Done, "a", alert).Wanted)
	s.expect(store.Refused, "b", waiting(take(2)))
	require.Equal(t, []string{notice("a")}, s.last.messages)
	s.expect(store.Refused, "c", waiting(take(2)))
	require.Empty(t, s.last.messages)
	require.True(t, s.expect(store.Done, "a", alert).Wanted)
}

func TestARestorePutsBackOnlyWhatIsAbsent(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Lost, "a", renew(2, 2, lease))
	s.expect(store.Done, "a", restore(2))
	s.expect(store.Lost, "b", restore(2))
	require.Equal(t, []string{"job for 30000 ms: actorlock/a:2=1"}, s.keys())
}

func TestAFullServerKeepsAndFreesLocks(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", take(2))
	require.NoError(t, s.server.Do("CONFIG", "SET", "maxmemory", "1").Error())
	s.expect(store.Done, "a", renew(2, 4, lease))
	removal, err := s.remove(job, "actorlock/a:4", true)
	require.NoError(t, err)
	require.True(t, removal.Found)
	s.expect(store.Lost, "a", release(4))
	require.Empty(t, s.keys())
}
