package deployment

import (
	"sync"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/internal/store/wire"
)

const (
	// checkRest is the least pause for each key that was checked, so that a patrol leaves Redis
	// time for other work. It spaces a deaf process's rounds from about 7,000 held locks.
	restPerRead = 25 * time.Microsecond
	// refusedPause is how long TOUCH and INFO are done without, once either has been refused.
	touchPause = time.Minute
)

// A beat is a patrol's work on one primary.
//
// To check who owns a key costs Redis twenty times as much as to touch it. A touch keeps
// the key from looking idle, and the server counts what it evicts. So the owners are
// checked only when that count has changed or cannot be had, or a touch has missed a key.
type primaryPatrol struct {
	patrol *patrol
	route  string
	busy   bool // a round is going on. The patrol's mutex guards it.

	// These belong to the round.
	peer          *store.Peer   // that gave the latest answer; nil before the first
	readAt        evictionCount // all held keys have been checked since the server gave this
	touchFailedAt time.Time     // when it last refused TOUCH or INFO
}

// A count is how many keys a server had evicted. The zero count is unknown.
type evictionCount struct {
	conn      *link.Conn // on which it was read. On another, the server may have restarted.
	evictions int64
}

// round goes over keys once, and reports whether their server has said that it evicts none.
func (b *primaryPatrol) round(keys []string, deaf bool) (keeps bool) {
	// A proxy's INFO is one shard's, and it may hang up at a command that it does not know.
	oneServer := b.peer != nil && b.peer.Kind != store.Unknown
	if !deaf && oneServer && time.Since(b.touchFailedAt) > touchPause {
		b.touch(keys)
	} else {
		b.readOwners(keys)
	}
	return b.peer != nil && b.peer.Keeps
}

// touch touches keys, and checks those that may have been evicted.
func (b *primaryPatrol) touch(keys []string) {
	queries := make([]wire.Query, 0, len(keys)+1)
	for _, key := range keys {
		queries = append(queries, wire.Touch(key))
	}
	queries = append(queries, wire.Evictions(keys[0]))
	results := b.patrol.store.Ask(b.patrol.store.link.Context(), store.Checking, queries...)

	info := results[len(keys)]
	evictions, err := wire.DecodeEvictions(info)
	if err != nil {
		b.noteFailure(err)
		b.readOwners(keys)
		return
	}
	b.peer = info.Peer
	if now := (evictionCount{info.Conn, evictions}); now != b.readAt {
		// The keys are listed again, since one that is newer than the round may be among the evicted.
		if b.readOwners(b.patrol.guardedAt(b.route)) {
			b.readAt = now
		}
		return
	}
	// A key may be gone in some other way, or its slot may have moved to a server whose count was not read.
	var doubtful []string
	for i, key := range keys {
		if results[i].Err != nil || results[i].Conn != info.Conn {
			b.noteFailure(results[i].Err)
			doubtful = append(doubtful, key)
		}
	}
	b.readOwners(doubtful)
}

func (b *primaryPatrol) noteFailure(err error) {
	if err != nil && errs.Lasting(err) {
		b.touchFailedAt = time.Now()
	}
}

// check reads keys, and makes a notice of each that is broken or gone. It reports whether
// all were read. It returns only after the last answer, so that rounds never pile up.
func (b *primaryPatrol) readOwners(keys []string) (complete bool) {
	if len(keys) == 0 {
		return true
	}
	ctx := b.patrol.store.link.Context()
	all := &ownerReads{holders: b.patrol.store.holders, left: len(keys), done: make(chan struct{})}
	for _, key := range keys {
		c := &ownerRead{store.Request{Op: store.Check, Key: key}, all}
		b.patrol.store.Submit(&c.Request, store.Checking, c)
	}
	select {
	case <-all.done:
	case <-ctx.Done():
		return false
	}
	if all.peer != nil {
		b.peer = all.peer
	}
	link.Sleep(ctx, time.Duration(len(keys))*restPerRead)
	return !all.failed
}

// checks are the reads of one call of [beat.check].
type ownerReads struct {
	holders store.Holders
	done    chan struct{} // closed when each has had its answer

	mu     sync.Mutex
	left   int         // that have had no answer
	failed bool        // an answer was an error
	peer   *store.Peer // that gave the latest reply
}

type ownerRead struct {
	store.Request
	all *ownerReads
}

// Receive implements store.Receiver.
func (c *ownerRead) Receive(reply store.Reply, err error) {
	all := c.all
	if reply.Outcome == store.Lost {
		all.holders.Notice(c.Key)
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if err != nil {
		all.failed = true
	} else {
		all.peer = reply.Peer
	}
	all.left--
	if all.left == 0 {
		close(all.done)
	}
}
