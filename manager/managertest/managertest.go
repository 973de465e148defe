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
	// t is the test whose end stops the server.
	t testing.TB
	// redis has the keys, and runs the scripts.
	redis *miniredis.Miniredis
	// down is set from Down until Up.
	down atomic.Bool

	// accepting counts the goroutine that accepts listener's connections.
	accepting sync.WaitGroup

	// mu guards the fields below it.
	mu sync.Mutex
	// managers has those that Manager has made, by Config.Prefix. The empty prefix is always there,
	// so that Lose also finds the keys of managers that were opened from the URL.
	managers map[string][]*manager.Manager
	// listener is nil until an address is needed.
	listener net.Listener
}

// NewServer starts a server that stops, with its managers, when the test ends.
func NewServer(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t, redis: miniredis.NewMiniRedis(), managers: map[string][]*manager.Manager{"": nil}}
	conn, err := s.redis.Dial() // to dial is the only way to start miniredis with no port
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
	case command == "CLUSTER":
		// miniredis would say that it is a Cluster, at an address that it does not have.
		peer.WriteError("ERR This instance has cluster support disabled")
	case s.down.Load():
		peer.WriteError("LOADING the test has taken this server down")
	case command == "INFO":
		// This says that the server never evicts. Otherwise holders would keep checking their keys.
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
	usersOption := cfg.ClientOption
	cfg.ClientOption = func(opt *rueidis.ClientOption) {
		if usersOption != nil {
			usersOption(opt)
		}
		// The user's own dialer needs a real address. Without one, connections stay in memory.
		hasOwnDialer := opt.DialCtxFn != nil || opt.DialFn != nil
		if hasOwnDialer {
			opt.InitAddress = []string{s.address()}
			return
		}
		opt.DialCtxFn = func(context.Context, string, *net.Dialer, *tls.Config) (net.Conn, error) {
			return s.redis.Dial()
		}
	}
	m, err := manager.Open("managertest.invalid", cfg)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), closeWait)
		defer cancel()
		// A test may well end with a lock held. The first Close gives up on that lock, and the
		// second waits for the manager's goroutines.
		_ = m.Close(ctx)
		_ = m.Close(context.Background())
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

// address returns the server's loopback address. The first call starts to listen there.
func (s *Server) address() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener == nil {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			s.t.Fatal(err)
		}
		s.listener = listener
		s.accepting.Go(func() { s.accept(listener) })
	}
	return s.listener.Addr().String()
}

// accept gives each new connection to miniredis, until the listener is closed.
func (s *Server) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		s.redis.Server().ServeConn(conn)
	}
}

// Held returns the keys that are locked now, sorted. A key is a name with its
// Config.Prefix. To catch a forgotten Unlock, check that there are none at the
// end of a test. What is left of a minimum hold counts as locked, and so does a
// lock that waits to be resumed.
func (s *Server) Held() []string {
	var held []string
	for _, key := range s.redis.Keys() {
		fields, _ := s.redis.HKeys(key) // an error means that it is no lock
		isLock := slices.ContainsFunc(fields, isOwner)
		isTurnstile := scripts.IsPoolKey(key) // LockAny's own lock, which no user holds
		if isLock && !isTurnstile {
			held = append(held, key)
		}
	}
	return held
}

// isOwner reports whether a field of a hash is an owner that a manager wrote.
func isOwner(field string) bool { return strings.HasPrefix(field, scripts.OwnerPrefix) }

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
