package sender

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store"
)

func TestOnlyABusyRedisHoldsARequestBack(t *testing.T) {
	p := newPace(maxFlights)
	one := &load{store.Arriving: 1}
	fly := func(took time.Duration) {
		for range 20 {
			p.leave(time.Now(), one)
			p.land(one, took, false)
		}
	}
	p.leave(time.Now(), one) // in the air throughout
	fly(20 * time.Millisecond)
	p.lastLeft = time.Now().Add(time.Hour)
	require.Zero(t, p.delay(1), "however slow the link is")

	fly(100 * time.Millisecond)
	p.lastLeft = time.Now().Add(time.Hour)
	require.Zero(t, p.delay(1), "flights take only five round trips")

	fly(140 * time.Millisecond)
	p.lastLeft = time.Now().Add(time.Hour)
	require.Positive(t, p.delay(1))
	require.Zero(t, p.delay(fullFlight))
	p.lastLeft = time.Now().Add(-flightGap)
	require.LessOrEqual(t, p.delay(1), time.Duration(0))
}

func TestAWorkerWaitsForMoreOnlyWhereCallersComeTogether(t *testing.T) {
	p := newPace(maxFlights)
	arrival := &load{store.Arriving: 1}
	fly := func(requests int) {
		carried := &load{store.Arriving: requests}
		p.leave(time.Now(), carried)
		p.land(carried, time.Millisecond, false)
	}
	fly(1)
	require.False(t, p.expectsMore(arrival))
	fly(2)
	require.True(t, p.expectsMore(arrival))
	require.False(t, p.expectsMore(&load{store.Holding: 1, store.Arriving: 1}))
	fly(1)
	require.False(t, p.expectsMore(arrival))
}

func TestEveryClassGetsAShareOfAFlight(t *testing.T) {
	p := newPace(maxFlights)
	var waiting, want load
	for class := range store.Classes {
		waiting[class] = flightSize
		want[class] = classShare
	}
	want[store.Holding] = flightSize - (len(want)-1)*classShare
	require.Equal(t, want, p.allot(&waiting))
}

// fill returns the flights for which there is room, if endless arrivals wait.
func fill(p *pace) (flights []load) {
	waiting := &load{store.Arriving: 1 << 20}
	for p.hasRoom(waiting) {
		carried := p.allot(waiting)
		p.leave(time.Now(), &carried)
		flights = append(flights, carried)
	}
	return flights
}

func TestLateFlightsLeaveTheLinkToHolders(t *testing.T) {
	p := newPace(maxFlights)
	round := func(took time.Duration, failed bool) int {
		flights := fill(&p)
		require.True(t, p.hasRoom(&load{store.Holding: 1}))
		for _, carried := range flights {
			p.land(&carried, took, failed)
		}
		return len(flights)
	}
	require.Equal(t, maxFlights-1, round(time.Millisecond, false))
	require.Equal(t, maxFlights-1, round(time.Minute, true))
	require.Equal(t, maxFlights-1, round(time.Second, false), "an outage is no overload")
	require.Equal(t, 1, round(time.Second, false))

	full := fill(&p)
	require.Equal(t, load{store.Pinging: 1}, p.allot(&load{store.Arriving: 1, store.Pinging: 1}), "a full window keeps no other class out")
	p.land(&full[0], time.Second, false)

	for range 30 {
		round(time.Second, false)
	}
	require.Equal(t, maxFlights-1, round(time.Second, false), "a link that stays slow is filled again")
}
