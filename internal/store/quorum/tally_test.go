package quorum

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATryThatHearsOfTwoOwnersAllowsForASplit(t *testing.T) {
	t.Run("its own grant comes last", func(t *testing.T) {
		p := newPlay(t, 3)
		p.submit(acquire)
		p.refuse(0, "a")
		p.refuse(1, "b")
		require.Empty(t, p.replies)
		p.say(silent, silent, done)
		p.drain(2)
		reply, _ := p.told()
		require.Equal(t, split, reply.Outcome)
	})
	t.Run("the last server stalls", func(t *testing.T) {
		p := newPlay(t, 3)
		p.submit(acquire)
		p.refuse(0, "a")
		p.refuse(1, "b")
		p.pass(stallAfter)
		reply, _ := p.told()
		require.Equal(t, split, reply.Outcome)
	})
	t.Run("it has no part in the split", func(t *testing.T) {
		p := newPlay(t, 3)
		p.submit(acquire)
		for i, owner := range []string{"a", "b", "c"} {
			p.refuse(i, owner)
		}
		reply, _ := p.told()
		require.Equal(t, refused, reply.Outcome)
	})
}

func TestATryDoesNotWaitOnceAMajorityNamesOneOwner(t *testing.T) {
	p := newPlay(t, 3)
	p.submit(acquire)
	p.refuse(0, "a")
	p.refuse(1, "a")
	reply, _ := p.told()
	require.Equal(t, refused, reply.Outcome)
}

func TestRivalsThatSplitAVoteAreRankedByTheIDsOfTheirServers(t *testing.T) {
	for granting, rank := range []int{2, 0, 1} {
		p := newPlay(t, 3)
		p.submit(acquire)
		for i, runID := range []string{"c", "a", "b"} {
			p.puppets[i].peer.RunID = runID
			if i != granting {
				p.refuse(i, "the rival at "+runID)
			}
		}
		p.drain(granting)
		reply, _ := p.told()
		require.Equal(t, split, reply.Outcome)
		require.Equal(t, rank, reply.Ahead)
	}
}
