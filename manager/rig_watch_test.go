package manager_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// A tracker gives a world the CLIENT TRACKING that miniredis lacks. It tells of what scripts
// write, and like a Redis that is slow to notice, never of an expiry.
type tracker struct {
	*world
	peers    sync.Map     // has each *server.Peer that tracks as a key
	running  sync.Map     // has each *server.Peer whose command is in serve as a key
	down     atomic.Bool  // every command is refused
	refusing atomic.Bool  // scripts are refused, and connections last
	off      atomic.Bool  // CLIENT TRACKING is refused
	denied   atomic.Value // a key that nobody may use

	mu      sync.Mutex                // lets one command run at a time, and guards the rest
	readers map[string][]*server.Peer // by key: who is told of its next write
	reads   map[string]int            // by key: how often its status has been asked for
	observe func()                    // is called before and after each script
}

func (w *world) track() *tracker {
	tr := &tracker{world: w, readers: map[string][]*server.Peer{}, reads: map[string]int{}, observe: func() {}}
	w.Server().SetPreHook(tr.intercept)
	return tr
}

func (tr *tracker) locked(f func()) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	f()
}

// setDown lets a script finish that has begun.
func (tr *tracker) setDown(down bool) { tr.locked(func() { tr.down.Store(down) }) }

// takeReads returns the reads since it was last called.
func (tr *tracker) takeReads() (reads map[string]int) {
	tr.locked(func() { reads, tr.reads = tr.reads, map[string]int{} })
	return reads
}

func (tr *tracker) intercept(peer *server.Peer, command string, args ...string) bool {
	_, tracks := tr.peers.Load(peer)
	_, running := tr.running.Load(peer)
	script := command == "EVAL" || command == "EVALSHA"
	switch {
	case running:
		return false
	case tr.down.Load(), script && tr.refusing.Load():
		peer.WriteError("LOADING the test has taken this server down")
	case command == "CLIENT" && args[0] == "TRACKING" && !tr.off.Load():
		if len(args) == 2 && args[1] == "ON" {
			tr.peers.Store(peer, nil)
		}
		peer.WriteOK()
	case (script || tracks) && slices.ContainsFunc(args, func(arg string) bool { return arg == tr.denied.Load() }):
		peer.WriteError("NOPERM this user has no permissions to access one of the keys")
	case script || (tracks && command == "PTTL"):
		tr.serve(peer, command, args)
	default:
		return evictsNothing(peer, command, args...)
	}
	return true
}

func (tr *tracker) serve(peer *server.Peer, command string, args []string) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.running.Store(peer, nil)
	defer tr.running.Delete(peer)
	dispatch := func() { tr.Server().Dispatch(peer, append([]string{command}, args...)) }
	if command == "PTTL" {
		tr.readers[args[0]] = append(tr.readers[args[0]], peer)
		dispatch()
		return
	}

	reading := slices.ContainsFunc(args, asksStatus)
	before := map[string]string{}
	for _, arg := range args {
		if reading {
			tr.reads[arg]++
		}
		if tr.readers[arg] != nil {
			before[arg] = tr.content(arg)
		}
	}
	tr.observe()
	dispatch()
	tr.observe()
	for key, content := range before {
		if tr.content(key) != content {
			tr.invalidate(key)
		}
	}
}

func asksStatus(arg string) bool { return strings.Contains(arg, `"op":"status"`) }

func (tr *tracker) content(key string) string {
	fields, _ := tr.HKeys(key) // an error means that there are none
	return fmt.Sprint(fields, tr.TTL(key))
}

// invalidate needs mu.
func (tr *tracker) invalidate(key string) {
	for _, peer := range tr.readers[key] {
		peer.Block(func(w *server.Writer) {
			w.WritePushLen(2)
			w.WriteBulk("invalidate")
			w.WriteStrings([]string{key})
			w.Flush()
		})
	}
	delete(tr.readers, key)
}

type sight struct {
	manager.Status
	err error
}

// watch runs a Watch until the test ends, and closes the channel when the loop does.
func watch(ctx context.Context, m *manager.Manager, name string) <-chan sight {
	sights := make(chan sight, 10_000)
	go func() {
		defer close(sights)
		for s, err := range m.Watch(ctx, name) {
			sights <- sight{s, err}
		}
	}()
	return sights
}

// awaitSight passes over what a watcher sees until ok accepts it.
func awaitSight(t *testing.T, sights <-chan sight, ok func(manager.Status) bool) manager.Status {
	t.Helper()
	for {
		if seen := receive(t, sights); seen.err == nil && ok(seen.Status) {
			return seen.Status
		}
	}
}

func isFree(s manager.Status) bool { return !s.Locked }

func noted(note string) func(manager.Status) bool {
	return func(s manager.Status) bool { return s.Note == note }
}

func requireWatchEnds(t *testing.T, sights <-chan sight) {
	t.Helper()
	eventually(t, "the watch ends", func() bool {
		select {
		case seen, open := <-sights:
			require.NoError(t, seen.err)
			return !open
		default:
			return false
		}
	})
}

func awaitParties(t *testing.T, m *manager.Manager, name string, n int) (parties []manager.Party) {
	t.Helper()
	eventually(t, "all parties show", func() bool {
		var err error
		parties, err = m.Parties(t.Context(), name)
		require.NoError(t, err)
		return len(parties) == n
	})
	return parties
}

// tracks reports whether the servers tell of changes. miniredis does not.
func (s suite) tracks() bool {
	for _, node := range s.clients[0].Nodes() {
		return node.Do(context.Background(), node.B().ClientTrackinginfo().Build()).Error() == nil
	}
	return false
}

func watched(i int) string { return "name" + strconv.Itoa(i) }

// watchMany watches n names, which are free, and returns once they are all tracked.
func watchMany(t *testing.T, m *manager.Manager, n int) []<-chan sight {
	t.Helper()
	var all []<-chan sight
	for i := range n {
		all = append(all, watch(t.Context(), m, watched(i)))
	}
	for _, sights := range all {
		require.Zero(t, receive(t, sights))
	}
	time.Sleep(20 * roundTrip)
	return all
}

// awaitEntries waits until the servers' tracking tables have n entries in all.
func awaitEntries(t testing.TB, n int, servers ...*redistest.Server) {
	t.Helper()
	eventually(t, "Redis has "+strconv.Itoa(n)+" tracking entries", func() bool { return entries(t, servers...) == n })
}

func entries(t testing.TB, servers ...*redistest.Server) (sum int) {
	t.Helper()
	for _, server := range servers {
		stats, err := server.Info("stats")
		require.NoError(t, err)
		n, err := strconv.Atoi(stats["tracking_total_items"])
		require.NoError(t, err)
		sum += n
	}
	return sum
}

// follow watches the names prefix0 to prefix<n-1> until ctx ends, and passes over what it sees.
func follow(ctx context.Context, m *manager.Manager, prefix string, n int) {
	for i := range n {
		go m.Watch(ctx, prefix+strconv.Itoa(i))(func(manager.Status, error) bool { return true })
	}
}

// exerciseSweep has m watch names of which each has so many entries, and then closes it.
func exerciseSweep(t *testing.T, m *manager.Manager, each int, servers ...*redistest.Server) {
	t.Helper()
	short, end := context.WithCancel(t.Context())
	defer end()
	follow(t.Context(), m, "steady", 10)
	follow(short, m, "short", 300)
	awaitEntries(t, 310*each, servers...)
	end()
	awaitEntries(t, 10*each, servers...)
	require.NoError(t, m.Close(t.Context()))
	require.Zero(t, entries(t, servers...))
	for _, server := range servers {
		require.Zero(t, number(t, server, "DBSIZE"))
	}
}
