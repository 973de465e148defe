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

// minMembers is the smallest group in which a majority can do without a server.
const minMembers = 3

// A Store implements store.Store. Its fields never change after Open.
type Store struct {
	// Voter carries the locks' own requests.
	*Voter
	// servers has a store for each server alone. servers[i] is the sender of members[i].
	servers []*deployment.Store
	// everyone lists all the indexes of servers, for a survey that leaves none out.
	everyone []int
	// timeout is Config.Timeout, which is how long Close waits for background jobs.
	timeout time.Duration
}

var _ store.Store = (*Store)(nil)

// realClock is the Clock of package time.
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
		s.servers = append(s.servers, server)
		members = append(members, Member{Name: opt.InitAddress[0], Sender: server})
	}
	s.Voter = NewVoter(members, lease, realClock{})
	return s, nil
}

// parse returns the options of each URL. It fails unless there are enough, and each names a
// standalone server of its own.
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

// distinct fails if two URLs have the same identity. An identity of "" is unknown, and matches none.
func distinct(identities []string) error {
	for i, identity := range identities {
		if first := slices.Index(identities, identity); first < i && identity != "" {
			return sameServer{first, i}
		}
	}
	return nil
}

// Subscribe implements store.Store. It subscribes on every server.
//
// No server can make a waiter the holder by itself, so there is no inheritance, and every message
// is a plain wake. A release reaches a majority, so the waiter is deaf only if a majority cannot
// be heard.
func (s *Store) Subscribe(key string, channel store.Channel, waiter store.Waiter) (stop func()) {
	// mu guards unheard. It is held while the waiter is told, so that it is told in order.
	var mu sync.Mutex
	unheard := 0
	each := store.Waiter{
		Wake: func(int64) { waiter.Wake(0) },
		Deaf: func(deaf bool) {
			mu.Lock()
			defer mu.Unlock()
			if deaf {
				unheard++
			} else {
				unheard--
			}
			waiter.Deaf(unheard >= s.majority())
		},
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

// Backlog implements store.Store. Each figure is that of the slowest server of the fastest
// majority, since that is what requests wait for.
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
	return store.Backlog{
		Unsent:  ofMajority(s.groupSize, unsent),
		Waited:  ofMajority(s.groupSize, waited),
		Queries: ofMajority(s.groupSize, queries),
	}
}

// Close implements store.Store. The releases that a majority did not wait for
// have Config.Timeout to land first, unless their server's calls are failing.
func (s *Store) Close() {
	deadline := time.Now().Add(s.timeout)
	var closing sync.WaitGroup
	for i, server := range s.servers {
		closing.Go(func() {
			s.drain(s.members[i], deadline)
			server.Close()
		})
	}
	closing.Wait()
}

// drain waits until m has no jobs in the background, its calls are failing, or deadline has come.
func (s *Store) drain(m *member, deadline time.Time) {
	for time.Now().Before(deadline) {
		var drained, failing bool
		s.locked(func() {
			drained = m.background == 0
			failing = !m.failed.IsZero()
		})
		if drained || failing {
			return
		}
		time.Sleep(time.Millisecond)
	}
}
