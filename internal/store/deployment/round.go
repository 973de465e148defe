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
	// restPerRead is the least pause for each key whose owner was read, so that a patrol leaves Redis
	// time for other work. It is what spaces a deaf process's rounds from about 7,000 held locks.
	restPerRead = 25 * time.Microsecond
	// touchPause is how long a patrol does without TOUCH and INFO, once either has failed with an
	// error that will last, such as an ACL's denial.
	touchPause = time.Minute
)

// A primaryPatrol is a patrol's work on one primary. It goes over the keys there in rounds, one at a time.
//
// To read who owns a key costs Redis twenty times as much as to touch it. A touch keeps
// the key from looking idle, and the server counts what it evicts. So the owners are
// read only when that count has changed or cannot be had, or a touch has missed a key.
type primaryPatrol struct {
	// patrol is the patrol that starts the rounds. It never changes.
	patrol *patrol
	// route names the primary, as link.Route does. It never changes.
	route string
	// busy says that a round is going on. The patrol's mutex guards it.
	busy bool

	// Only the goroutine of the current round uses the rest.

	// peer is the server that gave the latest answer. It is nil before the first.
	peer *store.Peer
	// readAt is a count since which the owners of all guarded keys have been read. While the server
	// gives the same count, it has evicted none of them. It is zero until there is such a count.
	readAt evictionCount
	// touchFailedAt is when TOUCH or INFO last failed with an error that will last. It is zero if
	// neither has.
	touchFailedAt time.Time
}

// An evictionCount is how many keys a server had evicted at some time. The zero count is unknown.
type evictionCount struct {
	// conn is the connection on which the count was read. Counts from two connections are never
	// equal, since the server may have restarted in between.
	conn *link.Conn
	// evictions is evicted_keys from INFO.
	evictions int64
}

// round goes over keys once. They must not be empty. If the process is deaf it reads their owners,
// since a touch would not show that a lock has been broken.
func (pp *primaryPatrol) round(keys []string, deaf bool) {
	// A proxy's INFO is one shard's, and it may hang up at a command that it does not know.
	oneServer := pp.peer != nil && pp.peer.Kind != store.Unknown
	if !deaf && oneServer && time.Since(pp.touchFailedAt) > touchPause {
		pp.touch(keys)
	} else {
		pp.readOwners(keys)
	}
}

// neverEvicts reports whether the server has said that it evicts no keys.
func (pp *primaryPatrol) neverEvicts() bool { return pp.peer != nil && pp.peer.Keeps }

// touch touches keys, and reads the owners of those that may have been evicted.
func (pp *primaryPatrol) touch(keys []string) {
	s := pp.patrol.store
	queries := make([]wire.Query, 0, len(keys)+1)
	for _, key := range keys {
		queries = append(queries, wire.Touch(key))
	}
	queries = append(queries, wire.Evictions(keys[0]))
	results := s.Ask(s.link.Context(), store.Checking, queries...)

	info := results[len(keys)]
	evictions, err := wire.DecodeEvictions(info)
	if err != nil {
		pp.noteFailure(err)
		pp.readOwners(keys)
		return
	}
	pp.peer = info.Peer

	count := evictionCount{conn: info.Conn, evictions: evictions}
	if count != pp.readAt {
		// The keys are listed again, since one that is newer than the round may be among the evicted.
		complete := pp.readOwners(pp.patrol.guardedAt(pp.route))
		if complete {
			pp.readAt = count
		}
		return
	}

	// Nothing was evicted. But a key may be gone in some other way, or its slot may have moved to a
	// server whose count was not read.
	var doubtful []string
	for i, key := range keys {
		touched := results[i]
		if touched.Err != nil || touched.Conn != info.Conn {
			pp.noteFailure(touched.Err)
			doubtful = append(doubtful, key)
		}
	}
	pp.readOwners(doubtful)
}

// noteFailure begins touchPause if err, which TOUCH or INFO gave, would only come again. err may be nil.
func (pp *primaryPatrol) noteFailure(err error) {
	if err != nil && errs.Lasting(err) {
		pp.touchFailedAt = time.Now()
	}
}

// readOwners reads who owns keys, and makes a notice of each that is broken or gone. It reports
// whether all were read. It returns only after the last answer, so that rounds never pile up.
func (pp *primaryPatrol) readOwners(keys []string) (complete bool) {
	if len(keys) == 0 {
		return true
	}
	s := pp.patrol.store
	ctx := s.link.Context()
	all := &ownerReads{holders: s.holders, left: len(keys), done: make(chan struct{})}
	for _, key := range keys {
		read := &ownerRead{Request: store.Request{Op: store.Check, Key: key}, all: all}
		s.Submit(&read.Request, store.Checking, read)
	}
	select {
	case <-all.done:
	case <-ctx.Done():
		return false
	}
	if all.peer != nil {
		pp.peer = all.peer
	}
	link.Sleep(ctx, time.Duration(len(keys))*restPerRead)
	return !all.failed
}

// ownerReads gathers the answers for one call of [primaryPatrol.readOwners].
type ownerReads struct {
	// holders get a notice for each key that is lost.
	holders store.Holders
	// done is closed when each read has had its answer. Nothing changes after that.
	done chan struct{}

	// mu guards the rest until done is closed.
	mu sync.Mutex
	// left is how many reads have had no answer.
	left int
	// failed says that some answer was an error.
	failed bool
	// peer is the server that gave the latest reply. It is nil if there has been none.
	peer *store.Peer
}

// An ownerRead is the request for one key, and the receiver of its answer.
type ownerRead struct {
	store.Request
	// all is where the answer is counted.
	all *ownerReads
}

// Receive implements store.Receiver.
func (r *ownerRead) Receive(reply store.Reply, err error) {
	all := r.all
	if reply.Outcome == store.Lost {
		all.holders.Notice(r.Key)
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
