package scripts_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/wire"
	"github.com/actorlock/actorlock/scripts"
)

func TestStatusAndPartiesTellOfTheLiving(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "b", share(2, 3, 5))
	s.expect(store.Refused, "dead", waiting(take(2)))
	s.pass(patience)
	s.expect(store.Done, "a", share(4, 2, 5))
	s.expect(store.Refused, "dead", waiting(take(4)))
	s.pass(patience - time.Second)
	s.expect(store.Refused, "live", waiting(take(2)))
	s.pass(2 * time.Second)
	before := s.keys()

	status := s.status(job, wire.Reading{})
	require.Equal(t, "actorlock/b:2", status.Owner, "the oldest share")
	require.Equal(t, 2, status.Sharers)
	require.Equal(t, 5, status.Permits)
	require.Equal(t, 1, status.Waiting)
	require.Equal(t, s.ttl(job), status.TTL)

	parties, err := s.parties(job)
	require.NoError(t, err)
	var owners []string
	for _, party := range parties {
		owners = append(owners, party.Owner)
	}
	require.Equal(t, []string{"actorlock/b:2", "actorlock/a:4", "actorlock/live"}, owners)
	require.Equal(t, before, s.keys())
}

func TestPingAndSweepLeaveTheKeysAsTheyWere(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", take(2))
	before := s.keys()
	for _, key := range []string{job, "absent"} {
		require.NoError(t, s.server.Do("EVAL", scripts.Ping.Source, "1", key, "1").Error())
		require.NoError(t, s.server.Do("EVAL", scripts.Sweep.Source+"return 1", "1", key).Error())
		require.Equal(t, before, s.keys())
	}
}
