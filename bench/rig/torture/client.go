package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/rpc"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/manager"
)

const (
	// clientVariable turns the command into a client, and holds its orders.
	clientVariable = "ACTORLOCK_TORTURE_CLIENT"

	closeTimeout = 10 * time.Second
)

// orders are what a client process is told.
type orders struct {
	access
	Client  int
	Seed    uint64
	Counter string
}

// A client is a process that contends for the locks, and prints each op, until its input ends.
type client struct {
	orders
	locks   *manager.Manager
	counter *rpc.Client
	calls   atomic.Int64
	outages *outages
	closing atomic.Bool

	mu       sync.Mutex
	out      *json.Encoder
	handoffs int64 // printed so far
}

func runClient() (err error) {
	c := &client{out: json.NewEncoder(os.Stdout), outages: newOutages(now())}
	if err := json.Unmarshal([]byte(os.Getenv(clientVariable)), &c.orders); err != nil {
		return fmt.Errorf("$%s: %w", clientVariable, err)
	}
	if c.counter, err = rpc.Dial("tcp", c.Counter); err != nil {
		return err
	}
	turn := time.Duration(c.Client%2) * longestTurn // the default, or a long one
	if c.locks, err = c.open(turn, slog.New(slog.NewTextHandler(os.Stderr, nil)).With("client", c.Client)); err != nil {
		return err
	}
	var working, tenants sync.WaitGroup
	tenancy, moveOut := context.WithCancel(context.Background())
	if c.Tenants {
		c.startTenants(tenancy, &tenants)
	}
	c.startCallers(&working)
	_, _ = io.Copy(io.Discard, os.Stdin)
	c.closing.Store(true)
	moveOut()
	tenants.Wait()

	// Close comes in the midst of the work, and is what ends it.
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if err := c.locks.Close(ctx); err != nil {
		return err
	}
	working.Wait()
	return nil
}

// record prints o at once, so that it outlives a SIGKILL.
func (c *client) record(o op, err error) {
	o.Return = now()
	if err != nil {
		o.Err = err.Error()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if o.Kind == opUnlock {
		total := c.locks.Stats().LocalHandoffs
		o.Handoffs, c.handoffs = total-c.handoffs, total
	}
	_ = c.out.Encode(o) // a broken standard output ends the process
}
