package quorum

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store"
)

func TestANewStandInIsOfferedToAServerThatLacksIt(t *testing.T) {
	for _, req := range []store.Request{transfer, minHold} {
		p := newPlay(t, 3)
		p.submit(req)
		p.say(done, done)
		p.pass(time.Millisecond)
		p.say(silent, silent, lost)
		require.Empty(t, p.replies, "a Resume could overtake the offer")

		offer := p.answer(2, store.Reply{Outcome: done}, nil)
		require.Equal(t, store.Restore, offer.Op)
		require.Equal(t, req.StandIn.TTL-time.Millisecond, offer.StandIn.TTL)
		reply, err := p.told()
		require.NoError(t, err)
		require.Equal(t, done, reply.Outcome)
		require.Empty(t, append(p.drain(0), p.drain(1)...))
	}
}

func TestAnOfferIsRepeatedAFewTimes(t *testing.T) {
	p := newPlay(t, 3)
	p.submit(transfer)
	p.say(done, done, lost)
	for range maxOffers {
		require.Empty(t, p.replies)
		p.say(silent, silent, lost)
		require.Empty(t, p.puppets[2].calls, "what is in the way needs time to leave")
		p.pass(offerPause)
	}
	reply, _ := p.told()
	require.Equal(t, done, reply.Outcome)
	require.Empty(t, p.drain(2))
}

func TestATransferDoesWithoutAnOfferThatStalls(t *testing.T) {
	p := newPlay(t, 3)
	p.submit(transfer)
	p.say(done, done, lost)
	p.pass(stallAfter)
	reply, _ := p.told()
	require.Equal(t, done, reply.Outcome)
}

func TestAStalledServerIsOfferedTheStandInOnlyIfItSaysThatItLacksIt(t *testing.T) {
	for late, want := range map[store.Outcome][]store.Op{lost: {store.Restore}, done: nil, cut: nil} {
		p := newPlay(t, 3)
		p.submit(transfer)
		p.say(done, done)
		p.pass(stallAfter)
		reply, _ := p.told()
		require.Equal(t, done, reply.Outcome)
		p.say(silent, silent, late)
		require.Equal(t, want, p.drain(2))
		require.Zero(t, p.members[2].background+p.members[2].calls+len(p.members[2].queues))
	}
}

func TestAStandInIsNotOfferedIfItsLockWasLostOrItsTicketIsOut(t *testing.T) {
	p := newPlay(t, 3)
	p.submit(transfer)
	p.say(done, lost, lost)
	reply, _ := p.told()
	require.Equal(t, lost, reply.Outcome)

	p.submit(store.Request{Op: store.Release, StandIn: standIn})
	p.say(done, lost, done)
	reply, _ = p.told()
	require.Equal(t, done, reply.Outcome)
	require.Empty(t, append(p.drain(1), p.drain(2)...))
}
