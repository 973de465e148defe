package sender

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/internal/store/wire"
)

// A queryGroup is the queries that one caller waits for.
type queryGroup struct {
	mu         sync.Mutex    // guards unanswered, and the result and answered of each query
	unanswered int           // how many queries have had no answer
	done       chan struct{} // is closed when unanswered reaches 0
}

// A query is a wire.Query on its way.
type query struct {
	wire.Query
	entry entry       // stands for it in the queue and in a flight
	group *queryGroup // that it is one of

	// duplicate is the next query of its flight that asks the same, or nil. That one is not sent,
	// and gets this one's answer. Only the flight's worker uses the field.
	duplicate *query

	result   link.Result // is zero until it is answered
	answered bool
}

// answer gives the result to the query and its duplicates.
func (q *query) answer(result link.Result) {
	for ; q != nil; q = q.duplicate {
		group := q.group
		group.mu.Lock()
		q.result = result
		q.answered = true
		group.unanswered--
		if group.unanswered == 0 {
			close(group.done)
		}
		group.mu.Unlock()
	}
}

// Ask sends queries, and returns the result of each. It needs no goroutine, and sets
// no time limit but on each flight. If ctx ends or the link is closed, it returns at once,
// and drops what has not been sent. The queries that have had no answer then get an error.
//
// Queries that the link holds back are asked again, after the pause that it names.
func (s *Sender) Ask(ctx context.Context, class store.Class, queries ...wire.Query) []link.Result {
	results := s.askOnce(ctx, class, queries)
	for {
		var heldBack []int // the index in queries of each of again
		var again []wire.Query
		var pause time.Duration
		for i := range results {
			if wait := errs.HeldBack(results[i].Err); wait > 0 {
				heldBack = append(heldBack, i)
				again = append(again, queries[i])
				pause = max(pause, wait)
			}
		}
		if heldBack == nil {
			return results
		}
		slept := link.Sleep(ctx, pause)
		if !slept {
			return results
		}
		for i, result := range s.askOnce(ctx, class, again) {
			results[heldBack[i]] = result
		}
	}
}

// askOnce is Ask with no second attempt for what is held back.
func (s *Sender) askOnce(ctx context.Context, class store.Class, asked []wire.Query) []link.Result {
	if len(asked) == 0 {
		return nil
	}
	group := &queryGroup{unanswered: len(asked), done: make(chan struct{})}
	queries := make([]query, len(asked))
	now := time.Since(s.epoch)
	for i := range queries {
		q := &queries[i]
		*q = query{Query: asked[i], group: group, entry: entry{query: q, class: class, submitted: now}}
	}
	s.enqueueAll(queries)

	select {
	case <-group.done:
	case <-ctx.Done():
	case <-s.link.Context().Done():
	}

	results := make([]link.Result, len(queries))
	for i := range queries {
		q := &queries[i]
		group.mu.Lock()
		result := q.result
		answered := q.answered
		group.mu.Unlock()
		if !answered {
			result.Err = q.entry.abandon(cmp.Or(ctx.Err(), s.link.Context().Err()))
		}
		results[i] = result
	}
	return results
}

// enqueueAll queues the queries. It unlocks the mutex after each flight's worth, so that no renewal
// waits long for it.
func (s *Sender) enqueueAll(queries []query) {
	for from := 0; from < len(queries); from += flightSize {
		s.mu.Lock()
		for i := from; i < min(from+flightSize, len(queries)); i++ {
			q := &queries[i]
			confirm := q.Form == wire.PingForm && s.replicas > 0
			s.enqueue(&q.entry, destination{primary: s.link.Route(q.Key), confirm: confirm})
		}
		s.mu.Unlock()
	}
}

// abandon recalls the entry if it can, and returns why it has had no answer. ended is the
// error of the context that ended the wait.
func (e *entry) abandon(ended error) error {
	holdup := e.Holdup()
	recalled := e.Recall()
	if recalled {
		return holdup
	}
	return link.Classify(ended)
}
