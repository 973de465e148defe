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

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/scripts"
)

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
	nodes := s.Nodes()
	for addr, client := range nodes { // a different one each time, in case it is down
		rows, err := client.Do(ctx, client.B().ClusterSlots().Build()).ToArray()
		if err != nil && ctx.Err() == nil && !Lasting(classify(err)) {
			continue
		}
		if err != nil {
			return nil, err
		}
		var ranges []slotRange
		for _, row := range rows {
			if r := parseSlotRange(row, addr); nodes[r.node.addr] != nil {
				r.node.Client = nodes[r.node.addr]
				ranges = append(ranges, r)
			}
		}
		s.slots.ranges.Store(&ranges)
		return ranges, nil
	}
	return nil, errors.New("no Cluster node answers")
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
