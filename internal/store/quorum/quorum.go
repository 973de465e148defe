// Package quorum is a store.Store on a majority of independent servers: Redlock.
//
// A Voter makes the decisions about requests, with no I/O of its own. It puts
// each to a vote, whose tally says what the answers mean, and gives each member
// a key's requests in order. A Store joins it to real servers and adds the
// operator's questions, which are surveys.
package quorum

import (
	"cmp"
	"context"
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
	servers []*deployment.Store // by member
	links   []*link.Link        // of servers
	timeout time.Duration
}

var _ store.Store = (*Store)(nil)

type realClock struct{}

func (realClock) Now() time.Time { return time.Now() }

func (realClock) AfterFunc(d time.Duration, f func()) func() bool { return time.AfterFunc(d, f).Stop }

// Open returns a store on the independent servers at urls. It connects on first use.
func Open(urls []string, cfg deployment.Config) (*Store, error) {
	options, err := parse(urls)
	if err != nil {
		return nil, err
	}
	s := &Store{timeout: cfg.Timeout}
	var members []Member
	for i, opt := range options {
		s.links = append(s.links, link.Open(opt, cfg.Link()))
		server := deployment.On(s.links[i], cfg)
		s.servers, members = append(s.servers, server), append(members, Member{opt.InitAddress[0], server})
	}
	s.Voter = NewVoter(members, cfg.Lease, realClock{})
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

// Ping implements store.Store. It succeeds if a majority answers, and no server twice.
func (s *Store) Ping(ctx context.Context, key string) error {
	answers, err := survey(ctx, s, s.everyone(), func(ctx context.Context, i int) (string, error) {
		peer, err := s.links[i].Ping(ctx, key)
		if err != nil {
			return "", err
		}
		return peer.Run, nil
	})
	runs := make([]string, len(s.servers))
	for i, run := range answers {
		runs[i] = run
	}
	return cmp.Or(err, distinct(runs))
}

// Watch implements store.Store. No server can hand over a lock by itself, so
// every message is a plain wake.
func (s *Store) Watch(key string, channel store.Channel, wake func(handed int64)) (stop func()) {
	stops, plain := make([]func(), len(s.servers)), func(int64) { wake(0) }
	for i, server := range s.servers {
		stops[i] = server.Watch(key, channel, plain)
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

// WatchNotices implements store.Store.
func (s *Store) WatchNotices(check func(key string)) {
	for _, server := range s.servers {
		server.WatchNotices(check)
	}
}

// Backlog implements store.Store. It is that of the slowest server of the
// fastest majority, which is what requests wait for.
func (s *Store) Backlog() store.Backlog {
	unsent, waited := make([]int, len(s.servers)), make([]time.Duration, len(s.servers))
	for i, server := range s.servers {
		backlog := server.Backlog()
		unsent[i], waited[i] = backlog.Unsent, backlog.Waited
	}
	return store.Backlog{Unsent: ofMajority(s.electorate, unsent), Waited: ofMajority(s.electorate, waited)}
}

// Close implements store.Store. The releases that a majority did not wait for
// have Config.Timeout to land first, unless their server's calls are failing.
func (s *Store) Close() {
	deadline := time.Now().Add(s.timeout)
	var closing sync.WaitGroup
	for i, server := range s.servers {
		closing.Go(func() {
			for s.draining(s.members[i]) && time.Now().Before(deadline) {
				time.Sleep(time.Millisecond)
			}
			server.Close()
		})
	}
	closing.Wait()
}

func (s *Store) draining(m *member) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return m.background > 0 && m.failed.IsZero()
}
