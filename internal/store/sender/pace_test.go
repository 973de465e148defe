package sender

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyABusyLinkHoldsARequestBack(t *testing.T) {
	p := newPace(maxFlights)
	for range 4 {
		require.False(t, p.holdsBack(1), "however slow the link is")
		p.leave(2)
	}
	big := p.leave(flightSize)
	require.True(t, p.holdsBack(1))
	require.False(t, p.holdsBack(fullFlight))
	p.land(big, time.Millisecond, false)
	require.False(t, p.holdsBack(1))
}

// fill returns the flights for which there is room.
func fill(p *pace) (loads []load) {
	for p.hasRoom() {
		loads = append(loads, p.leave(flightSize))
	}
	return loads
}

func TestLateFlightsLeaveTheLinkToHolders(t *testing.T) {
	p := newPace(maxFlights)
	round := func(took time.Duration, failed bool) int {
		loads := fill(&p)
		require.True(t, p.hasRoomForHolders())
		for _, l := range loads {
			p.land(l, took, failed)
		}
		return len(loads)
	}
	require.Equal(t, maxFlights-1, round(time.Millisecond, false))
	require.Equal(t, maxFlights-1, round(time.Minute, true))
	require.Equal(t, maxFlights-1, round(time.Second, false), "an outage is no overload")
	require.Equal(t, 1, round(time.Second, false))

	open, holders := p.leave(1), p.leave(1)
	p.land(open, time.Second, false)
	require.True(t, p.hasRoom(), "a flight of holders starves nobody")
	p.land(holders, time.Second, false)

	for range 30 {
		round(time.Second, false)
	}
	require.Equal(t, maxFlights-1, round(time.Second, false), "a link that stays slow is filled again")
}
