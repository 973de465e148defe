package main

import (
	"net"
	"net/rpc"
	"sync"
	"time"
)

const errStale = rpc.ServerError("the token is stale")

// A Counter is the resource that the locks protect: a number for each name, outside Redis.
// Clients add one by a read and a write.
type Counter struct {
	fenced bool
	reads  chan pendingRead // unbuffered: a read is offered only to a fault that lies in wait

	mu      sync.Mutex
	tallies map[string]tally
}

type tally struct {
	value   int64
	writes  int64 // that were acknowledged
	refused int64
	highest int64 // token
}

// A pendingRead has its value, and is not answered until resume is closed.
type pendingRead struct {
	Access
	resume chan struct{}
}

// An Access is a request to the counter.
type Access struct {
	Client int
	Name   string
	Token  int64
	Value  int64 // to write
}

func newCounter(fenced bool) *Counter {
	return &Counter{fenced: fenced, reads: make(chan pendingRead), tallies: map[string]tally{}}
}

// serve answers calls until the listener is closed.
func (c *Counter) serve() (net.Listener, error) {
	server := rpc.NewServer()
	if err := server.Register(c); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go server.ServeConn(conn)
		}
	}()
	return listener, nil
}

// Read raises the fence too. Otherwise a stale write could land between it and its own write.
func (c *Counter) Read(a Access, value *int64) error {
	if err := c.admit(a, func(t *tally) { *value = t.value }); err != nil {
		return err
	}
	read := pendingRead{a, make(chan struct{})}
	select {
	case c.reads <- read:
		<-read.resume
	default:
	}
	return nil
}

// detain returns the next read that is wanted, unanswered, or errMissed if none comes soon.
func (c *Counter) detain(wanted func(Access) bool) (pendingRead, error) {
	for limit := time.After(2 * lease); ; {
		select {
		case read := <-c.reads:
			if wanted(read.Access) {
				return read, nil
			}
			close(read.resume)
		case <-limit:
			return pendingRead{}, errMissed
		}
	}
}

// Write stores a.Value.
func (c *Counter) Write(a Access, _ *int64) error {
	return c.admit(a, func(t *tally) { t.value, t.writes = a.Value, t.writes+1 })
}

func (c *Counter) admit(a Access, use func(*tally)) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.tallies[a.Name]
	if c.fenced && a.Token < t.highest {
		t.refused++
		err = errStale
	} else {
		t.highest = a.Token
		use(&t)
	}
	c.tallies[a.Name] = t
	return err
}

func (c *Counter) writes(name string) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tallies[name].writes
}

func (c *Counter) totals() (updates, lost, refused int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.tallies {
		updates += t.writes
		lost += t.writes - t.value
		refused += t.refused
	}
	return updates, lost, refused
}
