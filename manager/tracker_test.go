package manager_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/alicebob/miniredis/v2/server"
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
