package trust_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store/trust"
)

// layoutOf shares the slots out evenly. A range is written as "id@addr id@addr", with its primary first.
func layoutOf(ranges ...string) (layout trust.Layout) {
	for i, nodes := range ranges {
		slots := trust.Range{First: i * trust.Slots / len(ranges), Last: (i+1)*trust.Slots/len(ranges) - 1}
		for node := range strings.FieldsSeq(nodes) {
			id, addr, _ := strings.Cut(node, "@")
			slots.Nodes = append(slots.Nodes, trust.Node{ID: id, Addr: addr})
		}
		layout = append(layout, slots)
	}
	return layout
}

func nowhere(string) bool { return false }

func everywhere(string) bool { return true }

func TestALayoutIsOursIfItSharesAnID(t *testing.T) {
	ours := layoutOf("a@1 b@2", "c@3")
	assert.True(t, ours.SameCluster(layoutOf("x@8 b@9")), "one replica, at a new address")
	assert.False(t, ours.SameCluster(layoutOf("x@1 y@2", "z@3")), "every address, and no id")
	assert.True(t, layoutOf("@1").SameCluster(layoutOf("@1", "@2")), "a proxy that gives no ids")
	assert.False(t, layoutOf("@1").SameCluster(layoutOf("@2")))
}

func TestAStrangersLayoutChangesNothing(t *testing.T) {
	c := trust.NewCluster(1, layoutOf("a@1 b@2"))
	before := c.Routes()
	_, ours := c.Hear(layoutOf("x@2"), nowhere)
	require.False(t, ours)
	require.Same(t, before, c.Routes())
}

func TestANodeThatImportsItsFirstSlotIsOurs(t *testing.T) {
	c := trust.NewCluster(1, layoutOf("a@1", "a@1"))
	require.True(t, c.Routes().Layout.SameCluster(layoutOf("a@1", "a@1")), "its own layout does not have it")
	successors, ours := c.Hear(layoutOf("a@1", "new@2"), nowhere)
	require.True(t, ours)
	require.Empty(t, successors)
	require.Equal(t, "2", c.Routes().Primary(trust.Slots-1))
}

func TestOnlyAPrimaryThatMayLackWritesIsASuccessor(t *testing.T) {
	for name, test := range map[string]struct {
		next trust.Layout
		want []string
	}{
		"a failover":                 {layoutOf("b@2", "c@3"), []string{"2"}},
		"a restart at a new address": {layoutOf("a@9 b@2", "c@3"), []string{"9"}},
		"slots that have moved":      {layoutOf("c@3", "c@3"), nil},
		"a replica that has gone":    {layoutOf("a@1", "c@3"), nil},
	} {
		successors, _ := trust.NewCluster(1, layoutOf("a@1 b@2", "c@3")).Hear(test.next, nowhere)
		assert.Equal(t, test.want, successors, name)
	}
}

func TestANodeKeepsTheNameAtWhichItIsConnected(t *testing.T) {
	c := trust.NewCluster(1, layoutOf("a@ip"))
	successors, _ := c.Hear(layoutOf("a@name"), everywhere)
	require.Empty(t, successors)
	require.Equal(t, []string{"ip"}, c.Routes().Addrs)
}

func TestNodesThatSwapAddressesAreFollowed(t *testing.T) {
	c := trust.NewCluster(1, layoutOf("a@1", "b@2"))
	successors, _ := c.Hear(layoutOf("a@2", "b@1"), everywhere)
	require.Equal(t, []string{"2", "1"}, successors)
	require.Equal(t, "2", c.Routes().Primary(0))
}

func TestANodeThatHasLeftIsForgotten(t *testing.T) {
	c := trust.NewCluster(1, layoutOf("a@1 b@2"))
	c.Hear(layoutOf("a@1"), everywhere)
	require.Equal(t, []string{"1"}, c.Routes().Addrs)
}

func TestTheURLIntroducesAnotherCluster(t *testing.T) {
	ours := layoutOf("a@1")
	assert.True(t, trust.NewCluster(3, ours).Miss(timeOf(0), 3), "at once, if all of it leads there")

	c := trust.NewCluster(3, ours)
	assert.False(t, c.Miss(timeOf(0), 2))
	c.Hear(ours, nowhere)
	assert.False(t, c.Miss(timeOf(4*time.Second), 2), "ours has answered in between")
	assert.True(t, c.Miss(timeOf(8*time.Second), 2), "after a wait, if most does")

	c = trust.NewCluster(2, ours)
	c.Miss(timeOf(0), 1)
	assert.False(t, c.Miss(timeOf(time.Hour), 1), "never, if only half does")
}
