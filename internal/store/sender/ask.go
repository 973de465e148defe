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

// An queryGroup is the queries that one caller waits for.
type queryGroup struct {
	mu   sync.Mutex    // guards left, and the result and answered of each query
	left int           // queries that have had no answer
	done chan struct{} // closed when there are none
}

// A query is a wire.Query on its way.
type query struct {
	wire.Query
	entry      entry
	queryGroup *queryGroup
	duplicate  *query // the next in its flight that asks the same, and gets the same answer

	result   link.Result
	answered bool
}

// answer tells the query and its twins.
func (q *query) answer(result link.Result) {
	for ; q != nil; q = q.duplicate {
		in := q.queryGroup
		in.mu.Lock()
		q.result = result
		q.answered = true
		in.left--
		if in.left == 0 {
			close(in.done)
		}
		in.mu.Unlock()
	}
}

// Ask sends queries, and returns the result of each. It needs no goroutine, and sets
// no time limit but on each flight. If ctx ends or the link is closed, it returns at once,
// and drops what has not been sent. The queries that have had no answer then get an error.
func (s *Sender) Ask(ctx context.Context, class store.Class, queries ...wire.Query) []link.Result {
	results := s.askOnce(ctx, class, queries)
	for {
		var heldBack []int
		var again []wire.Query
		var pause time.Duration
		for i := range results {
			if wait := errs.HeldBack(results[i].Err); wait > 0 {
				heldBack = append(heldBack, i)
				again = append(again, queries[i])
				pause = max(pause, wait)
			}
		}
		if heldBack == nil || !link.Sleep(ctx, pause) {
			return results
		}
		for i, result := range s.askOnce(ctx, class, again) {
			results[heldBack[i]] = result
		}
	}
}

func (s *Sender) askOnce(ctx context.Context, class store.Class, asked []wire.Query) []link.Result {
	if len(asked) == 0 {
		return nil
	}
	in := &queryGroup{left: len(asked), done: make(chan struct{})}
	queries := make([]query, len(asked))
	now := time.Since(s.epoch)
	for i := range queries {
		q := &queries[i]
		*q = query{Query: asked[i], queryGroup: in, entry: entry{query: q, class: class, submitted: now}}
	}
	s.enqueueAll(queries)

	select {
	case <-in.done:
	case <-ctx.Done():
	case <-s.link.Context().Done():
	}

	results := make([]link.Result, len(queries))
	for i := range queries {
		q := &queries[i]
		in.mu.Lock()
		result, answered := q.result, q.answered
		in.mu.Unlock()
		if !answered {
			result.Err = q.entry.abandon(cmp.Or(ctx.Err(), s.link.Context().Err()))
		}
		results[i] = result
	}
	return results
}

// enqueueAll lets go of the mutex after each flight's worth, so that no renewal waits long for it.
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

// abandon recalls the entry if it can, and returns why it has had no answer.
func (e *entry) abandon(ended error) error {
	holdup := e.Holdup()
	if e.Recall() {
		return holdup
	}
	return link.Classify(ended)
}
