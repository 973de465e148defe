// Package quorum is a store.Store on a majority of independent servers: Redlock.
//
// A Voter makes the decisions about requests, with no I/O of its own. A Store joins
// it to real servers. The words, and the file that has each:
//
//	member      one of the servers, with a queue of jobs for each key (member.go)
//	job         one request for one member. It goes on in the background if the
//	            majority has answered without it.
//	vote        one request for all members, and what must follow it (vote.go)
//	offer       a request that puts a new bar on a server that lacks it (spread.go)
//	tally       what the answers so far mean (tally.go)
//	stalled     silent for too long to be waited for (health.go)
//	run         a server's life from one start to the next (restart.go)
//	survey      a question for all servers that no hold depends on (survey.go)
package quorum

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/address"
	"github.com/actorlock/actorlock/internal/store/deployment"
	"github.com/actorlock/actorlock/internal/store/link"
)

const minMembers = 3

// A Store implements store.Store.
type Store struct {
	*Voter
	servers  []*deployment.Store // by member
	everyone []int               // the positions in servers
	timeout  time.Duration
}

var _ store.Store = (*Store)(nil)

type realClock struct{}

func (realClock) Now() time.Time { return time.Now() }

func (realClock) AfterFunc(d time.Duration, f func()) func() bool { return time.AfterFunc(d, f).Stop }

// Open returns a store on the independent servers at urls. It connects on first use.
func Open(urls []string, lease time.Duration, cfg link.Config) (*Store, error) {
	options, err := parse(urls)
	if err != nil {
		return nil, err
	}
	cfg.Redlock = true
	s := &Store{timeout: cfg.Timeout}
	var members []Member
	for i, opt := range options {
		s.everyone = append(s.everyone, i)
		server := deployment.On(link.Open(opt, cfg))
		s.servers, members = append(s.servers, server), append(members, Member{opt.InitAddress[0], server})
	}
	s.Voter = NewVoter(members, lease, realClock{})
	return s, nil
}

func parse(urls []string) (options []rueidis.ClientOption, err error) {
	if len(urls) < minMembers {
		return nil, errs.Invalidf("Redlock needs at least %d URLs, and got %d", minMembers, len(urls))
	}
	var addrs []string
	for i, url := range urls {
		opt, err := address.Parse(url)
		if err != nil {
			return nil, fmt.Errorf("URL %d: %w", i+1, err)
		}
		if len(opt.InitAddress) > 1 || opt.Sentinel.MasterSet != "" {
			return nil, errs.Invalidf("URL %d must name one standalone server", i+1)
		}
		addrs = append(addrs, canonical(opt.InitAddress[0]))
		opt.ForceSingleClient = true
		options = append(options, opt)
	}
	return options, distinct(addrs)
}

// canonical gives one spelling to the addresses that plainly are one server.
func canonical(addr string) string {
	host, port, err := net.SplitHostPort(strings.ToLower(addr))
	if err != nil {
		return addr // a socket's path
	}
	if host == "localhost" || host == "::1" {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(strings.TrimSuffix(host, "."), port)
}

// distinct fails if two URLs have one identity. That of "" is unknown.
func distinct(identities []string) error {
	for i, identity := range identities {
		if first := slices.Index(identities, identity); first < i && identity != "" {
			return sameServer{first, i}
		}
	}
	return nil
}

// Subscribe implements store.Store. No server can hand over a lock by itself, so every
// message is a plain wake. A release reaches a majority, so the waiter is deaf only
// if a majority cannot be heard.
func (s *Store) Subscribe(key string, channel store.Channel, waiter store.Waiter) (stop func()) {
	var mu sync.Mutex // so that the waiter is told in order
	unheard := 0
	each := store.Waiter{Wake: func(int64) { waiter.Wake(0) }}
	each.Deaf = func(deaf bool) {
		mu.Lock()
		defer mu.Unlock()
		if deaf {
			unheard++
		} else {
			unheard--
		}
		waiter.Deaf(unheard >= s.majority())
	}
	return s.onEach(func(d *deployment.Store) func() { return d.Subscribe(key, channel, each) })
}

// onEach starts something on every server, and returns what stops it on all.
func (s *Store) onEach(start func(*deployment.Store) (stop func())) (stop func()) {
	stops := make([]func(), len(s.servers))
	for i, server := range s.servers {
		stops[i] = start(server)
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

// Serve implements store.Store.
func (s *Store) Serve(holders store.Holders) {
	for _, server := range s.servers {
		server.Serve(holders)
	}
}

// SubscribeToNotices implements store.Store.
func (s *Store) SubscribeToNotices() {
	for _, server := range s.servers {
		server.SubscribeToNotices()
	}
}

// Guard implements store.Store.
func (s *Store) Guard(key string) {
	for _, server := range s.servers {
		server.Guard(key)
	}
}

// Vanished implements store.Store.
func (s *Store) Vanished(key string) {
	for _, server := range s.servers {
		server.Vanished(key)
	}
}

// Backlog implements store.Store. It is that of the slowest server of the
// fastest majority, which is what requests wait for.
func (s *Store) Backlog() store.Backlog {
	var unsent []int
	var waited []time.Duration
	var queries []int64
	for _, server := range s.servers {
		backlog := server.Backlog()
		unsent = append(unsent, backlog.Unsent)
		waited = append(waited, backlog.Waited)
		queries = append(queries, backlog.Queries)
	}
	n := s.groupSize
	return store.Backlog{Unsent: ofMajority(n, unsent), Waited: ofMajority(n, waited), Queries: ofMajority(n, queries)}
}

// Close implements store.Store. The releases that a majority did not wait for
// have Config.Timeout to land first, unless their server's calls are failing.
func (s *Store) Close() {
	deadline := time.Now().Add(s.timeout)
	var closing sync.WaitGroup
	for i, server := range s.servers {
		closing.Go(func() {
			for m, drained := s.members[i], false; time.Now().Before(deadline); time.Sleep(time.Millisecond) {
				if s.locked(func() { drained = m.background == 0 || !m.failed.IsZero() }); drained {
					break
				}
			}
			server.Close()
		})
	}
	closing.Wait()
}
