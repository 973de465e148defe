package redistest

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
)

const masterSet = "redistest"

const sentinelConfig = `
sentinel monitor %[1]s %[2]s %[3]s 2
sentinel down-after-milliseconds %[1]s 1000
sentinel failover-timeout %[1]s 4000
sentinel parallel-syncs %[1]s 2
`

// A Sentinel is a primary and two replicas, watched by three sentinels.
type Sentinel struct {
	Servers   []*Server // the data nodes; the first starts as the primary
	Sentinels []*Server
}

// StartSentinel returns once the sentinels know each other and the replicas.
func StartSentinel() (*Sentinel, error) {
	s := new(Sentinel)
	if err := s.start(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Sentinel) start() (err error) {
	if s.Servers, err = StartGroup(1); err != nil {
		return err
	}
	primary := s.Servers[0]
	// Replicas come first: a sentinel looks for them when it starts, and then only every 10 s.
	for range 2 {
		replica, err := StartReplica(primary.Addr())
		if err != nil {
			return err
		}
		s.Servers = append(s.Servers, replica)
	}
	s.Sentinels, err = startGroup(3, spec{
		config: fmt.Sprintf(sentinelConfig, masterSet, host, primary.port.number),
		args:   []string{"--sentinel"},
	})
	if err != nil {
		return err
	}
	return s.Settle()
}

// StartLoneSentinel starts one sentinel with config as its configuration file, so that a test can
// give it a view that the others do not share.
func StartLoneSentinel(config string) (*Server, error) {
	return spec{config: config, args: []string{"--sentinel"}}.start()
}

// URL names the sentinels and the set that they watch.
func (s *Sentinel) URL() string {
	return Group(s.Sentinels).seedURL("master_set=" + masterSet)
}

// Primary returns the live server that all live sentinels name, and waits if there is none yet.
func (s *Sentinel) Primary() (*Server, error) {
	return awaitServer("a primary", s.primary)
}

func (s *Sentinel) primary() (*Server, error) {
	addr, err := Group(s.Sentinels).agree(primaryAddr)
	if err != nil {
		return nil, err
	}
	return Group(s.Servers).liveAt(addr)
}

func primaryAddr(sentinel *Server) (string, error) {
	addr, err := sentinel.Do("SENTINEL", "GET-MASTER-ADDR-BY-NAME", masterSet).AsStrSlice()
	return strings.Join(addr, ":"), err
}

// Failover promotes a replica, and returns once the sentinels name it. The former primary goes on
// accepting writes until they demote it, some ten seconds later; [Sentinel.Settle] waits for that.
func (s *Sentinel) Failover() error {
	var former string
	err := await("the sentinels to agree", func() (err error) {
		former, err = Group(s.Sentinels).agree(primaryAddr)
		return err
	})
	if err != nil {
		return err
	}
	leader := Group(s.Sentinels).live()[0]
	return await("a new primary", func() error {
		// A sentinel refuses while a failover is under way, or its view of the
		// replicas is stale. It may also accept, and then abort.
		if addr, err := primaryAddr(leader); err == nil && addr == former {
			if err := leader.order("SENTINEL", "FAILOVER", masterSet); err != nil {
				return err
			}
		}
		primary, err := s.primary()
		if err == nil && primary.Addr() == former {
			return fmt.Errorf("%s is still the primary", former)
		}
		return err
	})
}

// Demote makes a server a replica of the primary. The sentinels would take ten seconds to do so.
func (s *Sentinel) Demote(server *Server) error {
	primary, err := s.Primary()
	if err != nil {
		return err
	}
	return server.order("REPLICAOF", host, primary.port.number)
}

// Settle waits until the live sentinels agree on a primary and see every live server as healthy,
// and the other live servers replicate from that primary.
func (s *Sentinel) Settle() error {
	return await("Sentinel to settle", func() error {
		primary, err := s.primary()
		if err != nil {
			return err
		}
		replicas := slices.DeleteFunc(Group(s.Servers).live(), func(r *Server) bool { return r == primary })
		for _, replica := range replicas {
			if err := replica.checkFollows(primary); err != nil {
				return err
			}
		}
		for _, sentinel := range Group(s.Sentinels).live() {
			if err := s.checkSeesPrimary(sentinel); err != nil {
				return err
			}
			if err := checkSeesReplicas(sentinel, replicas); err != nil {
				return err
			}
		}
		return nil
	})
}

// checkSeesPrimary returns nil if sentinel finds the primary healthy and knows who else watches it.
func (s *Sentinel) checkSeesPrimary(sentinel *Server) error {
	state, err := sentinel.Do("SENTINEL", "MASTER", masterSet).AsStrMap()
	if err != nil {
		return err
	}
	flags, peers := state["flags"], state["num-other-sentinels"]
	if flags != "master" || peers != strconv.Itoa(len(s.Sentinels)-1) {
		return fmt.Errorf("%s knows %s peers and flags the primary as %s", sentinel.Addr(), peers, flags)
	}
	// A refused PING counts as no reply, and the next comes too late. So the briefest refusal can
	// start a failover up to a second after it has ended, and the flags do not show that yet.
	if ms := state["last-ping-sent"]; ms != "0" {
		return fmt.Errorf("%s has waited %s ms for a good reply from the primary", sentinel.Addr(), ms)
	}
	return nil
}

func checkSeesReplicas(sentinel *Server, replicas Group) error {
	states, err := sentinel.Do("SENTINEL", "REPLICAS", masterSet).ToArray()
	if err != nil {
		return err
	}
	flags := make(map[string]string)
	for _, reply := range states {
		state, err := reply.AsStrMap()
		if err != nil {
			return err
		}
		flags[net.JoinHostPort(state["ip"], state["port"])] = state["flags"]
	}
	for _, replica := range replicas {
		if got := flags[replica.Addr()]; got != "slave" {
			return fmt.Errorf("%s flags replica %s as %q", sentinel.Addr(), replica.Addr(), got)
		}
	}
	return nil
}

// Close closes the sentinels and the data nodes.
func (s *Sentinel) Close() {
	Group(s.Sentinels).Close()
	Group(s.Servers).Close()
}
