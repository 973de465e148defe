package scripts_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store"
)

// Every release must read what the others store, so these tests spell it out.

func TestWhatALockAndAWaiterStore(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	fenced := take(2)
	fenced.Want.Tokens = 100
	s.expect(store.Done, "a", fenced)
	refusal := s.expect(store.Refused, "b", waiting(take(4)))
	require.Equal(t, opening.UnixMicro(), refusal.Position)
	require.Equal(t, []string{"~actorlock/b", "actorlock/b"}, s.members())
	require.Equal(t, "job for 30000 ms: actorlock/a:2=1", s.keys()[0])
	require.Equal(t, "redisson_lock_token:{job} for -1 ms: string=1798232400000000", s.keys()[2])
	require.Equal(t, refusal.Position, s.score("actorlock/b"))
	require.Equal(t, -opening.Add(patience).UnixMicro(), s.score("~actorlock/b"))
	require.Equal(t, patience+100*time.Millisecond, s.ttl("job:actorlock:queue{job}"))
}

func TestWhatAShareAndAnHeirStore(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	noted := share(2, 3, 5)
	noted.Note = "42"
	s.expect(store.Done, "a", noted)
	s.expect(store.Refused, "b", heir(take(1798232400000002)))
	require.Equal(t, "job for 30000 ms: actorlock/a:2/2/3/1798232430000000=note:42 mode=shared", s.keys()[0])
	require.EqualValues(t, -899116200000001, s.score("#actorlock/b"))

	s.expect(store.Done, "a", release(2))
	require.Equal(t, []string{"job for 3000 ms: actorlock/b:1798232400000002=1"}, s.keys())
}

func TestWhatFormatOneLeftOfADeadHeirKeepsNobodyOutAndExpires(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", take(2))
	s.expect(store.Refused, "b", heir(take(4)))
	s.command("ZREM", "job:actorlock:queue{job}", "actorlock/b", "~actorlock/b")
	s.expect(store.Done, "a", release(2))
	require.Equal(t, absent, s.ttl(job), "nothing is handed to b")
	s.expect(store.Done, "c", take(2))
	s.expect(store.Done, "c", release(2))
	s.pass(patience + time.Second)
	require.Empty(t, s.keys())
}
