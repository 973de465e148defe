// Package managertest lets you test code that takes locks, with no Redis.
//
//	srv := managertest.NewServer(t)
//	m := srv.Manager(manager.Config{})
//	...
//	srv.Lose("stock:42") // what does your code do now?
//
// It works inside a [testing/synctest] bubble, where an hour of leases takes
// about a second. Make the server inside the bubble.
package managertest

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/hook"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/scripts"
)

// closeWait is how long the end of a test waits for its locks to be unlocked.
const closeWait = 100 * time.Millisecond

// A Server is an in-memory Redis. Its keys expire by the test's clock, real or
// synctest's. It is safe for concurrent use.
type Server struct {
	t     testing.TB
	redis *miniredis.Miniredis
	down  atomic.Bool

	accepting sync.WaitGroup

	mu       sync.Mutex
	managers map[string][]*manager.Manager // by Config.Prefix
	listener net.Listener                  // nil until an address is needed
}

// NewServer starts a server that stops, with its managers, when the test ends.
func NewServer(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t, redis: miniredis.NewMiniRedis(), managers: map[string][]*manager.Manager{"": nil}}
	conn, err := s.redis.Dial() // the only way to start it with no port
	if err != nil {
		t.Fatal(err)
	}
	_ = conn.Close()
	t.Cleanup(s.close)
	s.redis.ClockTTL(true)
	s.redis.Server().SetPreHook(s.intercept)
	return s
}

// intercept answers a command in miniredis's place, or reports false.
func (s *Server) intercept(peer *server.Peer, command string, _ ...string) bool {
	switch {
	case command == "CLUSTER": // miniredis would claim to be one, at an address that it does not have
		peer.WriteError("ERR This instance has cluster support disabled")
	case s.down.Load():
		peer.WriteError("LOADING the test has taken this server down")
	case command == "INFO": // or holders would keep checking that their keys have not been evicted
		peer.WriteBulk("maxmemory:0\r\n")
	default:
		return false
	}
	return true
}

func (s *Server) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener != nil {
		_ = s.listener.Close()
	}
	s.accepting.Wait()
	s.redis.Close()
}

// Manager returns a new manager on the server. Call it twice for two processes.
func (s *Server) Manager(cfg manager.Config) *manager.Manager {
	s.t.Helper()
	users := cfg.ClientOption
	cfg.ClientOption = func(opt *rueidis.ClientOption) {
		if users != nil {
			users(opt)
		}
		if opt.DialCtxFn != nil || opt.DialFn != nil {
			opt.InitAddress = []string{s.address()}
			return
		}
		opt.DialCtxFn = func(context.Context, string, *net.Dialer, *tls.Config) (net.Conn, error) { return s.redis.Dial() }
	}
	m, err := manager.Open("managertest.invalid", cfg)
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

// URL returns a loopback address of the server, for code that calls
// [manager.Open] itself. Do not call it inside a synctest bubble, whose clock
// stands still while a socket is open.
func (s *Server) URL() string { return "redis://" + s.address() }

// address starts to listen, the first time.
func (s *Server) address() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener == nil {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			s.t.Fatal(err)
		}
		s.listener = listener
		s.accepting.Go(func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				s.redis.Server().ServeConn(conn)
			}
		})
	}
	return s.listener.Addr().String()
}

// Held returns the keys that are locked now, sorted. A key is a name with its
// Config.Prefix. To catch a forgotten Unlock, check that there are none at the
// end of a test. What is left of a minimum hold counts as locked, and so does a
// lock that waits to be resumed.
func (s *Server) Held() []string {
	var held []string
	for _, key := range s.redis.Keys() {
		fields, _ := s.redis.HKeys(key) // an error means that it is no lock
		if !scripts.IsPoolKey(key) && slices.ContainsFunc(fields, func(field string) bool { return strings.HasPrefix(field, scripts.OwnerPrefix) }) {
			held = append(held, key)
		}
	}
	return held
}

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
				hook.Removed(m, name, owner)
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
