package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/scripts"
)

// askNextAfter keeps a frozen node from holding up a look at the Cluster's layout.
const askNextAfter = 50 * time.Millisecond

// A node is one primary. rueidis routes scripts by itself, but subscriptions
// and WAIT need a connection of their own to the right server.
type node struct {
	rueidis.Client
	addr string
}

// A slotMap is a Cluster's layout, kept until a node proves it wrong.
type slotMap struct {
	ranges atomic.Pointer[[]slotRange]
}

type slotRange struct {
	first, last int
	node        node
}

func (m *slotMap) forget() { m.ranges.Store(nil) }

// primary returns the node that serves a key or a sharded channel.
func (s *session) primary(ctx context.Context, key string) (node, error) {
	if !s.cluster {
		return s.only(), nil
	}
	ranges, err := s.slotRanges(ctx)
	if err != nil {
		return node{}, err
	}
	slot := scripts.Slot(key)
	for _, r := range ranges {
		if r.first <= slot && slot <= r.last {
			return r.node, nil
		}
	}
	s.slots.forget()
	return node{}, fmt.Errorf("no known node serves slot %d", slot)
}

// primaries returns every node that serves keys now.
func (s *session) primaries(ctx context.Context) (map[string]node, error) {
	if !s.cluster {
		only := s.only()
		return map[string]node{only.addr: only}, nil
	}
	s.slots.forget()
	ranges, err := s.slotRanges(ctx)
	nodes := map[string]node{}
	for _, r := range ranges {
		nodes[r.node.addr] = r.node
	}
	return nodes, err
}

// only returns the primary outside a Cluster. Its addr changes at a Sentinel failover.
func (s *session) only() node {
	return node{s.Client, strings.Join(slices.Sorted(maps.Keys(s.Nodes())), ",")}
}

func (s *session) slotRanges(ctx context.Context) ([]slotRange, error) {
	if known := s.slots.ranges.Load(); known != nil {
		return *known, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		ranges []slotRange
		err    error
	}
	nodes := s.Nodes()
	answers := make(chan answer, len(nodes))
	unasked, due := slices.Collect(maps.Keys(nodes)), 0 // in a different order each time
	err := errors.New("no Cluster node is known")
	for len(unasked) > 0 || due > 0 {
		if len(unasked) > 0 {
			addr := unasked[0]
			unasked, due = unasked[1:], due+1
			go func() {
				ranges, err := askSlots(ctx, nodes, addr)
				answers <- answer{ranges, err}
			}()
		}
		select {
		case a := <-answers:
			if due, err = due-1, a.err; err == nil {
				s.slots.ranges.Store(&a.ranges)
				return a.ranges, nil
			}
		case <-time.After(askNextAfter):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, err
}

func askSlots(ctx context.Context, nodes map[string]rueidis.Client, addr string) (ranges []slotRange, err error) {
	client := nodes[addr]
	rows, err := client.Do(ctx, client.B().ClusterSlots().Build()).ToArray()
	for _, row := range rows {
		if r := parseSlotRange(row, addr); nodes[r.node.addr] != nil {
			r.node.Client = nodes[r.node.addr]
			ranges = append(ranges, r)
		}
	}
	return ranges, err
}

// parseSlotRange reads a row of CLUSTER SLOTS: first, last, [host, port, ...], ...
// A row of another shape yields an address that no node has.
func parseSlotRange(row rueidis.RedisMessage, asked string) slotRange {
	fields, _ := row.ToArray()
	if len(fields) < 3 {
		return slotRange{}
	}
	primary, _ := fields[2].ToArray()
	if len(primary) < 2 {
		return slotRange{}
	}
	first, _ := fields[0].AsInt64()
	last, _ := fields[1].AsInt64()
	host, _ := primary[0].ToString()
	port, _ := primary[1].AsInt64()
	if host == "" { // Redis's way to say "the host that you asked"
		host, _, _ = net.SplitHostPort(asked)
	}
	return slotRange{int(first), int(last), node{addr: net.JoinHostPort(host, digits(port))}}
}
