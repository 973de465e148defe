// Package managertest lets you test code that takes locks, with no Redis.
//
//	srv := managertest.NewServer(t)
//	m := srv.Manager(manager.Config{})
//	...
//	srv.Lose("stock:42") // what does your code do now?
package managertest

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/testhook"
	"github.com/actorlock/actorlock/manager"
)

// closeWait is how long the end of a test waits for its locks to be unlocked.
const closeWait = 100 * time.Millisecond

// A Server is an in-memory Redis on a loopback port. Its keys expire in real
// time. It is safe for concurrent use.
type Server struct {
	t     testing.TB
	redis *miniredis.Miniredis
	url   string
	down  atomic.Bool

	mu       sync.Mutex
	managers map[string][]*manager.Manager // by Config.Prefix
}

// NewServer starts a server that stops, with its managers, when the test ends.
func NewServer(t testing.TB) *Server {
	t.Helper()
	redis := miniredis.RunT(t)
	redis.ClockTTL(true)
	s := &Server{t: t, redis: redis, url: "redis://" + redis.Addr(), managers: map[string][]*manager.Manager{"": nil}}
	redis.Server().SetPreHook(func(peer *server.Peer, _ string, _ ...string) bool {
		down := s.down.Load()
		if down {
			peer.WriteError("LOADING the test has taken this server down")
		}
		return down
	})
	return s
}

// Manager returns a new manager on the server. Call it twice for two processes.
func (s *Server) Manager(cfg manager.Config) *manager.Manager {
	s.t.Helper()
	users := cfg.ClientOption
	cfg.ClientOption = func(opt *rueidis.ClientOption) {
		opt.ForceSingleClient = true // miniredis claims to be a Cluster
		if users != nil {
			users(opt)
		}
	}
	m, err := manager.Open(s.url, cfg)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), closeWait)
		defer cancel()
		_ = m.Close(ctx)                  // a test may well end with a lock held; this abandons it
		_ = m.Close(context.Background()) // and this waits for the goroutines
	})

	s.mu.Lock()
	defer s.mu.Unlock()
	s.managers[cfg.Prefix] = append(s.managers[cfg.Prefix], m)
	return m
}

// URL returns the server's address, for code that calls [manager.Open] itself.
func (s *Server) URL() string { return s.url }

// Lose removes a lock, as a failover or an eviction would. If a manager from
// [Server.Manager] holds it, the hold has ended when Lose returns.
//
// A manager opened from the URL learns of it at its next renewal or Unlock, as
// in production; for it, put any Config.Prefix before the name.
func (s *Server) Lose(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for prefix, managers := range s.managers {
		owners, _ := s.redis.HKeys(prefix + name) // an error means that there is no such lock
		for _, owner := range owners {
			s.redis.Del(prefix + name)
			for _, m := range managers {
				testhook.Removed(m, name, owner)
			}
		}
	}
}

// Down makes every command fail until [Server.Up]. Keys are kept, and go on
// expiring. Callers get [manager.ErrUnavailable] when their wait ends, and
// holders lose their locks when their leases do.
func (s *Server) Down() {
	// A script runs under this mutex, and must not be cut off half way.
	s.redis.Lock()
	defer s.redis.Unlock()
	s.down.Store(true)
}

// Up undoes [Server.Down].
func (s *Server) Up() { s.down.Store(false) }
