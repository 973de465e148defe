package manager_test

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/scripts"
)

// A suite is the behaviour that every deployment shares. Each of its exported
// methods is a test, with a key prefix of its own.
type suite struct {
	urls     []string
	clients  []rueidis.Client // one for each URL
	prefix   string
	replicas int
	omit     []string // the tests that the deployment cannot pass
	// through, if it is set, leads managers through a proxy. It returns the URL, and may change the settings.
	through func(*manager.Config) string
}

func runSuite(t *testing.T, urls ...string) { suite{urls: urls}.run(t) }

func (s suite) run(t *testing.T) {
	for _, url := range s.urls {
		opt := rueidis.MustParseURL(url)
		opt.DisableCache = true
		client, err := rueidis.NewClient(opt)
		require.NoError(t, err)
		t.Cleanup(client.Close)
		s.clients = append(s.clients, client)
	}
	for method := range reflect.TypeFor[suite]().Methods() {
		t.Run(method.Name, func(t *testing.T) {
			if slices.Contains(s.omit, method.Name) {
				t.Skip("the deployment lacks what this needs")
			}
			t.Parallel()
			own := s
			own.prefix = method.Name + ":"
			method.Func.Interface().(func(suite, *testing.T))(own, t)
		})
	}
}

func (s suite) open(t *testing.T, cfg manager.Config) *manager.Manager {
	t.Helper()
	cfg.Prefix, cfg.Replicas = s.prefix, s.replicas
	if s.through != nil {
		url := s.through(&cfg)
		return open(t, cfg, url)
	}
	return open(t, cfg, s.urls...)
}

func (s suite) pair(t *testing.T, cfg manager.Config) (a, b *manager.Manager) {
	t.Helper()
	return s.open(t, cfg), s.open(t, cfg)
}

// do runs a command on the key of a name, on every server, and returns the first one's reply.
func (s suite) do(t *testing.T, command, name string, args ...string) rueidis.RedisResult {
	t.Helper()
	return s.doKey(t, command, s.prefix+name, args...)
}

func (s suite) doKey(t *testing.T, command, key string, args ...string) (first rueidis.RedisResult) {
	t.Helper()
	for i, c := range s.clients {
		result := c.Do(context.Background(), c.B().Arbitrary(command).Keys(key).Args(args...).Build())
		require.NoError(t, result.Error())
		if i == 0 {
			first = result
		}
	}
	return first
}

// awaitOnAll waits until something holds on every server. ok sees the suite narrowed to one of them.
func (s suite) awaitOnAll(t *testing.T, what string, ok func(server suite) bool) {
	t.Helper()
	eventually(t, what, func() bool {
		server, agree := s, 0
		for i := range s.clients {
			if server.clients = s.clients[i : i+1]; ok(server) {
				agree++
			}
		}
		return agree == len(s.clients)
	})
}

// answers returns a test for awaitOnAll: that a command on key gives want.
func answers(command, key string, want int64) func(server suite) bool {
	return func(server suite) bool {
		c := server.clients[0]
		got, err := c.Do(context.Background(), c.B().Arbitrary(command).Keys(key).Build()).AsInt64()
		return err == nil && got == want
	}
}

// awaitEverywhere waits until the servers that a majority did not wait for have the lock too.
func (s suite) awaitEverywhere(t *testing.T, name string) {
	t.Helper()
	s.awaitOnAll(t, "every server has the key", answers("EXISTS", s.prefix+name, 1))
}

// awaitSharersEverywhere is awaitEverywhere for the shares of n processes.
func (s suite) awaitSharersEverywhere(t *testing.T, name string, n int64) {
	t.Helper()
	s.awaitOnAll(t, "every server has the shares", answers("HLEN", s.prefix+name, n+1)) // one field is the mode
}

// awaitQueueEverywhere is awaitEverywhere for the place of the first process that waits.
func (s suite) awaitQueueEverywhere(t *testing.T, name string) {
	t.Helper()
	s.awaitOnAll(t, "every server has the queue", answers("EXISTS", scripts.QueueKey(s.prefix+name), 1))
}

// remove deletes a held lock behind its holder's back.
func (s suite) remove(t *testing.T, name string) {
	t.Helper()
	s.awaitEverywhere(t, name)
	for again := true; again; {
		again = false
		for _, c := range s.clients {
			found, err := c.Do(context.Background(), c.B().Del().Key(s.prefix+name).Build()).AsBool()
			require.NoError(t, err)
			// On Redlock, a renewal between two deletions rightly puts the key back.
			again = again || (found && len(s.clients) > 1)
		}
	}
}

// list returns the test's own entries in the reply to a command, from every node.
func (s suite) list(args ...string) (ours []string) {
	for _, c := range s.clients {
		for _, node := range c.Nodes() {
			// An error is a server without sharded pub/sub.
			all, _ := node.Do(context.Background(), node.B().Arbitrary(args...).Build()).AsStrSlice()
			for _, item := range all {
				if strings.Contains(item, s.prefix) {
					ours = append(ours, item)
				}
			}
		}
	}
	return ours
}

func (s suite) keys() []string { return s.list("KEYS", "*") }

func (s suite) channels() []string {
	return slices.DeleteFunc(append(s.list("PUBSUB", "CHANNELS"), s.list("PUBSUB", "SHARDCHANNELS")...), isNotices)
}

func (s suite) awaitClean(t *testing.T, managers ...*manager.Manager) {
	t.Helper()
	awaitIdle(t, managers...)
	eventually(t, "no key is left", func() bool { return len(s.keys()) == 0 })
	// The longer a manager was idle between two waits, the longer it keeps its channels, up to this.
	const staleChannelsLast = 25 * time.Second
	eventuallyWithin(t, staleChannelsLast+patience, "no channel is left", func() bool { return len(s.channels()) == 0 })
}

// awaitTTL waits until a held lock has no more than ttl left.
func awaitTTL(t *testing.T, m *manager.Manager, name string, ttl time.Duration) {
	t.Helper()
	eventually(t, "the key is shortened", func() bool {
		s := status(t, m, name)
		return s.Locked && s.TTL <= ttl
	})
}

func (s suite) skipOnRedlock(t *testing.T) {
	if len(s.urls) > 1 {
		t.Skip("Redlock has no limits")
	}
}

// within returns a suite with keys of its own.
func (s suite) within(part string) suite {
	s.prefix += part + ":"
	return s
}

// inEachSharedMode runs f for readers, and for a semaphore with room to spare.
func (s suite) inEachSharedMode(t *testing.T, f func(t *testing.T, s suite, share manager.Option)) {
	t.Run("read", func(t *testing.T) { f(t, s.within("read"), manager.WithShared()) })
	t.Run("limit", func(t *testing.T) {
		s.skipOnRedlock(t)
		f(t, s.within("limit"), manager.WithLimit(1000))
	})
}
