package sender

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyABusyRedisHoldsARequestBack(t *testing.T) {
	p := newPace(maxFlights)
	fly := func(took time.Duration) {
		for range 20 {
			p.land(p.leave(time.Now()), took, false)
		}
	}
	p.leave(time.Now()) // in the air throughout
	fly(20 * time.Millisecond)
	p.lastLeft = time.Now().Add(time.Hour)
	require.Zero(t, p.delay(1), "however slow the link is")

	fly(100 * time.Millisecond)
	p.lastLeft = time.Now().Add(time.Hour)
	require.Positive(t, p.delay(1))
	require.Zero(t, p.delay(fullFlight))
	p.lastLeft = time.Now().Add(-flightGap)
	require.LessOrEqual(t, p.delay(1), time.Duration(0))
}

// fill returns the flights for which there is room.
func fill(p *pace) (flights []bool) {
	for p.hasRoom() {
		flights = append(flights, p.leave(time.Now()))
	}
	return flights
}

func TestLateFlightsLeaveTheLinkToHolders(t *testing.T) {
	p := newPace(maxFlights)
	round := func(took time.Duration, failed bool) int {
		flights := fill(&p)
		require.True(t, p.hasRoomForHolders())
		for _, open := range flights {
			p.land(open, took, failed)
		}
		return len(flights)
	}
	require.Equal(t, maxFlights-1, round(time.Millisecond, false))
	require.Equal(t, maxFlights-1, round(time.Minute, true))
	require.Equal(t, maxFlights-1, round(time.Second, false), "an outage is no overload")
	require.Equal(t, 1, round(time.Second, false))

	open, holders := p.leave(time.Now()), p.leave(time.Now())
	p.land(open, time.Second, false)
	require.True(t, p.hasRoom(), "a flight of holders starves nobody")
	p.land(holders, time.Second, false)

	for range 30 {
		round(time.Second, false)
	}
	require.Equal(t, maxFlights-1, round(time.Second, false), "a link that stays slow is filled again")
}
