package trust_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/trust"
)

// reached returns a primary with a lease of 30 s, whose incarnation "first" was reached at "here" at the instant 0.
func reached(t *testing.T) *trust.Primary {
	p := &trust.Primary{Lease: 30 * time.Second}
	require.False(t, p.Reach(timeOf(0), trust.Contact{Addr: "here", RunID: "first", Started: timeOf(0)}))
	require.NoError(t, p.Admit(timeOf(0), trust.Lock), "a new process does not pause")
	return p
}

func TestWhichNewConnectionsCallForACheckAndAPause(t *testing.T) {
	now := timeOf(time.Hour)
	broke := now.Add(-time.Minute)
	for name, test := range map[string]struct {
		contact trust.Contact
		check   bool
		pause   time.Duration
	}{
		"the same incarnation":      {trust.Contact{Addr: "here", RunID: "first"}, false, 0},
		"it under another name":     {trust.Contact{Addr: "there", RunID: "first"}, false, 0},
		"a restart":                 {trust.Contact{Addr: "here", RunID: "second", Started: now}, true, time.Second},
		"one more than a lease old": {trust.Contact{Addr: "here", RunID: "second", Started: broke}, true, 0},
		"a promoted replica":        {trust.Contact{Addr: "here", RunID: "second", Started: timeOf(0)}, true, time.Second},
		"a run id that is not told": {trust.Contact{Addr: "here"}, true, time.Second},
	} {
		p := reached(t)
		test.contact.Broke = broke
		assert.Equal(t, test.check, p.Reach(now, test.contact), name)
		assert.Equal(t, test.pause, errs.HeldBack(p.Admit(now, trust.Lock)), name)
	}
}

func TestThePauseHoldsBackOnlyNewLocksAndOnlyForASecond(t *testing.T) {
	p := reached(t)
	p.Reach(timeOf(time.Second), trust.Contact{Addr: "here", RunID: "second", Started: timeOf(time.Second)})
	now := timeOf(1600 * time.Millisecond)
	require.Equal(t, 400*time.Millisecond, errs.HeldBack(p.Admit(now, trust.Lock)))
	for need := trust.Ping; need < trust.Needs; need++ {
		require.NoError(t, p.Admit(now, need))
	}
	require.NoError(t, p.Admit(timeOf(2*time.Second), trust.Lock))
}

func TestASuccessorsPauseBeginsWhenItIsFirstUsed(t *testing.T) {
	p := reached(t)
	p.Succeed(timeOf(time.Second))
	now := timeOf(5 * time.Second)
	require.True(t, p.Reach(now, trust.Contact{Addr: "here", RunID: "first"}), "it has been a replica in between")
	require.Equal(t, time.Second, errs.HeldBack(p.Admit(now, trust.Lock)))
	require.NoError(t, p.Admit(now.Add(time.Second), trust.Lock))
}

func TestAnEvictedLockStopsNewOnesForALease(t *testing.T) {
	p := reached(t)
	now := timeOf(time.Minute)
	require.True(t, p.Vanished(now))
	require.False(t, p.Vanished(now), "one question serves for all")
	require.Positive(t, errs.HeldBack(p.Admit(now, trust.Lock)))

	p.Examined(now, 1)
	for _, need := range []trust.Need{trust.Lock, trust.Ping} {
		require.ErrorIs(t, p.Admit(now, need), errs.ErrUnavailable)
		require.ErrorContains(t, p.Admit(now, need), "volatile-ttl")
	}
	require.NoError(t, p.Admit(now, trust.Renewal))
	require.Error(t, p.Admit(now.Add(p.Lease-1), trust.Lock))
	require.NoError(t, p.Admit(now.Add(p.Lease), trust.Lock))
}

func TestAFullCacheThatEvictsOnlyItsOwnEntriesStopsNoLock(t *testing.T) {
	p := reached(t)
	now := timeOf(time.Minute)
	p.Counted(1000)
	require.NoError(t, p.Admit(now, trust.Lock))
	require.True(t, p.Vanished(now))
	p.Examined(now, 1000) // nothing has been evicted since, so it was deleted
	require.NoError(t, p.Admit(now, trust.Lock))
}

func TestOnlyTheFirstConnectionToAnIncarnationSetsItsCountOfEvictions(t *testing.T) {
	p := reached(t)
	now := timeOf(time.Minute)
	p.Reach(now, trust.Contact{Addr: "here", RunID: "first"})
	p.Counted(50)
	require.True(t, p.Vanished(now))
	p.Examined(now, 50)
	require.ErrorContains(t, p.Admit(now, trust.Lock), "volatile-ttl")

	p.Reach(now, trust.Contact{Addr: "here", RunID: "second", Started: now})
	p.Counted(20)
	later := timeOf(time.Hour)
	require.True(t, p.Vanished(later))
	p.Examined(later, 20)
	require.NoError(t, p.Admit(later, trust.Lock), "a new incarnation has a first count of its own")
}

func TestAnEvictionIsKnownAfterTheServersCountHasBeenReset(t *testing.T) {
	p := reached(t)
	p.Counted(1000)
	now := timeOf(time.Minute)
	require.True(t, p.Vanished(now))
	p.Examined(now, 0)
	require.NoError(t, p.Admit(now, trust.Lock))
	require.True(t, p.Vanished(now))
	p.Examined(now, 3)
	require.ErrorContains(t, p.Admit(now, trust.Lock), "volatile-ttl")
}

func TestALockThatVanishesWithEverythingElseWasNotEvicted(t *testing.T) {
	now := timeOf(time.Minute)
	for name, forget := range map[string]func(*trust.Primary){
		"a flush":    func(p *trust.Primary) { p.Flushed(now) },
		"a failover": func(p *trust.Primary) { p.Succeed(now) },
		"a restart":  func(p *trust.Primary) { p.Reach(now, trust.Contact{Addr: "here", RunID: "second", Started: now}) },
	} {
		p := reached(t)
		forget(p)
		assert.False(t, p.Vanished(now.Add(time.Second)), name)
		assert.True(t, p.Vanished(now.Add(5*time.Second)), name)
	}
}

func TestANewIncarnationCountsEvictionsFromZero(t *testing.T) {
	p := reached(t)
	p.Counted(1000)
	p.Reach(timeOf(time.Second), trust.Contact{Addr: "here", RunID: "second", Started: timeOf(time.Second)})
	now := timeOf(time.Minute)
	require.True(t, p.Vanished(now))
	p.Examined(now, 1)
	require.ErrorContains(t, p.Admit(now, trust.Lock), "volatile-ttl")
}
