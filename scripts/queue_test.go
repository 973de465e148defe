package scripts_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/scripts"
)

func TestTheNextInLineHearsOfAShortLease(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", take(2))
	first := s.expect(store.Refused, "b", waiting(take(2)))
	s.expect(store.Refused, "c", waiting(take(2)))
	s.expect(store.Done, "a", release(2))

	brief := from(first, take(4))
	brief.Want.TTL = time.Second
	s.expect(store.Done, "b", brief)
	require.Equal(t, []string{wake("c", "0")}, s.last.messages, "or c would sleep past the end of that lease")
}

func TestAShorterPlaceNeverShortensTheQueue(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", take(2))
	s.expect(store.Refused, "b", waiting(take(2)))
	brief := take(2)
	brief.Place.Patience = time.Second
	s.expect(store.Refused, "c", brief)
	require.GreaterOrEqual(t, s.ttl(scripts.QueueKey(job)), patience)
}
