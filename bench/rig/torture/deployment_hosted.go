package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

// These deployments are what a client may meet on a Redis that someone else runs.

// startProxy puts three servers behind a proxy that routes a script by its first key.
func startProxy(string) (*deployment, error) {
	p, err := redistest.StartSharder()
	if err != nil {
		return nil, err
	}
	// The proxy has no passwords.
	faults := slices.DeleteFunc(independentFaults(p.Shards, 1, true), func(f fault) bool { return f.name == wrongPassword })
	for i := range faults {
		faults[i].hidden = true
	}
	return &deployment{access: access{URLs: []string{p.URL()}, Proxied: true}, servers: p.Shards, front: p, faults: faults}, nil
}

// startRedlockOfThree restarts a server under holders that have only it and one other.
func startRedlockOfThree(string) (*deployment, error) {
	d, err := startRedlock(3)
	if err != nil {
		return nil, err
	}
	d.plot = func(t *trial) []fault {
		return []fault{{name: "server restarted under a bare majority", inject: func(rng *rand.Rand) error {
			order := rng.Perm(len(d.servers))
			away, restarted := d.servers[order[0]], d.servers[order[1]]
			cutOff := rng.Perm(len(t.fleet))[:len(t.fleet)/2]
			for _, i := range cutOff {
				t.fleet[i].proxyTo(away).Refuse()
				defer t.fleet[i].proxyTo(away).Heal()
			}
			time.Sleep(lease / 4)
			// The holder stays inside until the others have had time to win the two servers that lack its key.
			read, err := t.counter.detain(func(a Access) bool { return slices.Contains(cutOff, a.Client) })
			if err != nil {
				return err
			}
			err = restarted.Restart()
			time.Sleep(lease / 2)
			close(read.resume)
			time.Sleep(lease)
			return err
		}}}
	}
	return d, nil
}

// startStaleSentinel adds a sentinel that has missed a failover, and whose primary is still up.
// Clients cannot reach it at first, so all of them have heard of the new primary.
func startStaleSentinel(string) (_ *deployment, err error) {
	group, err := redistest.StartSentinel()
	if err != nil {
		return nil, err
	}
	d := &deployment{servers: group.Servers, sentinels: group.Sentinels}
	former, stale, err := group.Strand()
	if err != nil {
		group.Close()
		return nil, err
	}
	d.servers, d.sentinels = append(d.servers, former), append(d.sentinels, stale)
	d.URLs, d.hidden = []string{group.URL() + "&addr=" + stale.Addr()}, stale
	d.plot = func(t *trial) []fault {
		return []fault{{name: "stale sentinel answers first", inject: func(rng *rand.Rand) error {
			m := pick(rng, t.fleet)
			m.proxyTo(stale).Heal()
			defer m.proxyTo(stale).Refuse()
			for _, current := range group.Sentinels {
				m.proxyTo(current).SetDelay(lease / 20)
				defer m.proxyTo(current).SetDelay(0)
			}
			for _, p := range m.proxies {
				p.Cut() // so that it looks for the primary again
			}
			time.Sleep(3 * lease)
			return nil
		}}}
	}
	return d, nil
}

// startFull has a server run out of memory for longer than a tenant's lease.
func startFull(string) (*deployment, error) {
	return startTenanted(nil, "full", func(s *server) error { return refuseWith("OOM")(s, tenantLease+lease/2) })
}

// startEvicting has a cache push everything that is idle out of a server.
func startEvicting(string) (*deployment, error) {
	const (
		capacity = 4000 // entries: with its clients, the server has room for fewer
		entry    = 2048 // bytes
		burst    = capacity / 40
		// Redis knows a key's last use to the second, so the cache takes several to turn over.
		pause = 200 * time.Millisecond
		fill  = `for i = 1, ARGV[2] do redis.call('SET', '` + cachePrefix + `' .. (ARGV[1] + i), string.rep('x', ARGV[3]), 'EX', 3600) end return 1`
	)
	args := []string{"--maxmemory", fmt.Sprint(capacity * entry), "--maxmemory-policy", "volatile-lru", "--maxmemory-samples", "10"}
	written := 0
	return startTenanted(args, "cache turned over", func(s *server) error {
		tick := time.Tick(pause)
		for end := written + capacity; written < end; written += burst {
			if err := s.Do("EVAL", fill, "0", fmt.Sprint(written), fmt.Sprint(burst), fmt.Sprint(entry)).Error(); err != nil {
				return err
			}
			<-tick
		}
		stats, err := s.Info("stats")
		if err == nil && stats["evicted_keys"] == "0" {
			return errors.New("the server evicted nothing")
		}
		return err
	})
}

// cachePrefix starts the keys that are not the clients'.
const cachePrefix = "cache:"

func startTenanted(args []string, name string, strain func(*server) error) (*deployment, error) {
	s, err := redistest.StartServer(args...)
	if err != nil {
		return nil, err
	}
	return &deployment{
		access:  access{URLs: []string{s.URL()}, Tenants: true},
		servers: []*server{s},
		plot: func(*trial) []fault {
			return []fault{{name: name, inject: func(*rand.Rand) error { return strain(s) }}}
		},
	}, nil
}
