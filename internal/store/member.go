package store

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// stallAfter is how long a server may stay silent, after a majority has
	// answered without it, until it is no longer waited for.
	stallAfter = 100 * time.Millisecond
	// maxStalledLanes bounds the goroutines that a stalled server ties up.
	maxStalledLanes = 32
)

var errStalled = &Fault{Err: errors.New("the server has stopped answering"), Unsent: true}

// A member is one server of a quorum.
//
// The quorum answers at a majority, so requests for the next step arrive while
// a slow member is still at the last. A release that overtook its acquire would
// leave a stray key. So each key has a lane, which runs its requests in order.
type member struct {
	*Deployment
	addr string

	mu     sync.Mutex
	lanes  map[string]*job // by key: what runs after the request in flight, or nil
	missed time.Time       // when a majority first did without it; zero once it answers
	busy   sync.WaitGroup
}

type job struct {
	req  Request
	done func(Reply, error)
}

// submit runs j after the requests for its key that came before. It does not wait.
func (m *member) submit(j *job) {
	m.mu.Lock()
	defer m.mu.Unlock()
	waiting, running := m.lanes[j.req.Key]
	switch {
	case running:
		// The later request supersedes one that was never sent, so a lane
		// holds two however far the server falls behind.
		if waiting != nil {
			waiting.done(Reply{}, errStalled)
		}
		m.lanes[j.req.Key] = j
	case len(m.lanes) >= maxStalledLanes && m.patience() <= 0:
		j.done(Reply{}, errStalled)
	default:
		m.lanes[j.req.Key] = nil
		m.busy.Go(func() { m.runLane(j) })
	}
}

func (m *member) runLane(j *job) {
	for key := j.req.Key; j != nil; {
		ctx, cancel := context.WithTimeout(m.ctx, m.cfg.Timeout)
		reply, err := m.Do(ctx, j.req)
		cancel()
		m.heard(err)
		j.done(reply, err)

		m.mu.Lock()
		if j = m.lanes[key]; j == nil {
			delete(m.lanes, key)
		} else {
			m.lanes[key] = nil
		}
		m.mu.Unlock()
	}
}

// heard notes the outcome of a call.
func (m *member) heard(err error) {
	if err == nil {
		m.mu.Lock()
		m.missed = time.Time{}
		m.mu.Unlock()
	}
}

// miss notes that a majority has answered without m, and returns how much
// longer m is worth waiting for.
func (m *member) miss() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.missed.IsZero() {
		m.missed = time.Now()
	}
	return m.patience()
}

// patience needs mu.
func (m *member) patience() time.Duration {
	if m.missed.IsZero() {
		return stallAfter
	}
	return stallAfter - time.Since(m.missed)
}

// close gives the releases that a majority did not wait for a moment to land.
func (m *member) close() {
	giveUp := time.AfterFunc(max(m.miss(), 0), m.cancel)
	defer giveUp.Stop()
	m.busy.Wait()
	m.Close()
}
