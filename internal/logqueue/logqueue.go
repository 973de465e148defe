// Package logqueue stands between the locks and the user's log handler, which
// may block or panic. Logging through it never waits, and runs none of the
// handler's code on the goroutine that logs.
package logqueue

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// capacity is how many lines may wait. Debug lines get only half of it, since
// it is not known until later whether the handler wants them.
const capacity = 1024

// A Queue passes lines to a handler in order. It has one goroutine while lines
// wait, and none otherwise. When it is full it drops lines, and says so later.
type Queue struct {
	to slog.Handler // the user's handler

	mu      sync.Mutex    // guards the rest
	lines   []line        // that wait, oldest first; at most capacity
	dropped int           // lines above debug level that found no room, and have yet to be reported
	drained chan struct{} // is closed when the goroutine ends, and nil while there is none
}

// A line is a record that waits for its handler.
type line struct {
	ctx    context.Context // that it was logged with
	record slog.Record
	// handler returns the user's handler, with the attributes and groups of the line's logger.
	// Only the queue's goroutine calls it.
	handler func() slog.Handler
}

// New returns a queue in front of to.
func New(to slog.Handler) *Queue { return &Queue{to: to} }

// Logger returns a logger that writes to the queue.
func (q *Queue) Logger() *slog.Logger { return slog.New(front{queue: q, handler: q.root}) }

// root returns the user's handler, with no attributes or groups added.
func (q *Queue) root() slog.Handler { return q.to }

// Flush waits until no line is left, or ctx ends.
func (q *Queue) Flush(ctx context.Context) {
	q.mu.Lock()
	drained := q.drained
	q.mu.Unlock()
	if drained != nil {
		select {
		case <-drained:
		case <-ctx.Done():
		}
	}
}

// push queues a line if there is room, and starts the goroutine if there is none.
func (q *Queue) push(l line) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case l.record.Level < slog.LevelInfo && len(q.lines) >= capacity/2:
		return
	case len(q.lines) >= capacity:
		q.dropped++
		return
	}
	q.lines = append(q.lines, l)
	if q.drained == nil {
		q.drained = make(chan struct{})
		go q.drain()
	}
}

// pop returns the next line. After the last comes a warning, if any were dropped. It reports false
// when nothing is left, and the goroutine must then end.
func (q *Queue) pop() (l line, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case len(q.lines) > 0:
		l = q.lines[0]
		q.lines = q.lines[1:]
		return l, true
	case q.dropped > 0:
		record := slog.NewRecord(time.Now(), slog.LevelWarn, "actorlock: the log handler fell behind", 0)
		record.AddAttrs(slog.Int("dropped", q.dropped))
		q.dropped = 0
		return line{ctx: context.Background(), record: record, handler: q.root}, true
	}
	close(q.drained)
	q.drained = nil
	q.lines = nil
	return line{}, false
}

// drain is the queue's goroutine. If the handler panics or calls runtime.Goexit, that line is
// lost, and a new goroutine goes on with the next.
func (q *Queue) drain() {
	finished := false
	defer func() {
		if !finished {
			_ = recover()
			go q.drain()
		}
	}()
	for {
		l, ok := q.pop()
		if !ok {
			break
		}
		if h := l.handler(); h.Enabled(l.ctx, l.record.Level) {
			_ = h.Handle(l.ctx, l.record) // slog.Logger ignores it too
		}
	}
	finished = true
}

// A front is the slog.Handler of a queue. Even deriving the user's handler is
// left to the queue's goroutine.
type front struct {
	queue   *Queue
	handler func() slog.Handler // becomes the handler of each line
}

// Enabled is always true, since only the queue's goroutine may ask the user's handler.
func (front) Enabled(context.Context, slog.Level) bool { return true }

func (f front) Handle(ctx context.Context, record slog.Record) error {
	f.queue.push(line{ctx: ctx, record: record.Clone(), handler: f.handler})
	return nil
}

func (f front) WithAttrs(attrs []slog.Attr) slog.Handler {
	derive := sync.OnceValue(func() slog.Handler { return f.handler().WithAttrs(attrs) })
	return front{queue: f.queue, handler: derive}
}

func (f front) WithGroup(name string) slog.Handler {
	derive := sync.OnceValue(func() slog.Handler { return f.handler().WithGroup(name) })
	return front{queue: f.queue, handler: derive}
}
