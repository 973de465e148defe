// Package relay makes loopback behave like a network with a fixed delay.
//
// The tests' fault proxy can add a delay too, but it would colour a measurement: it parses every
// command, on the cores that the libraries need, and Go's timers make it up to 1 ms late.
package relay

import (
	"bytes"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/actorlock/actorlock/bench/internal/alarm"
)

// A Relay passes on all that it reads, in either direction, a fixed time later.
type Relay struct {
	listener net.Listener
	delay    time.Duration
	// One delay for all means that parcels fall due in the order of this queue.
	parcels chan parcel

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	running sync.WaitGroup
}

type parcel struct {
	to   net.Conn
	data []byte // nil at the end of the stream
	due  time.Time
}

// Start listens on loopback, and relays each connection to target, a host:port.
func Start(target string, delay time.Duration) (*Relay, error) {
	clock, err := alarm.New()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(err, clock.Close())
	}
	r := &Relay{listener: listener, delay: delay, parcels: make(chan parcel, 1<<16)}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.running.Go(func() { r.accept(target) })
	r.running.Go(func() { r.deliver(clock) })
	return r, nil
}

// Addr returns the relay's host:port.
func (r *Relay) Addr() string { return r.listener.Addr().String() }

// Close closes every connection, and drops what is still on its way.
func (r *Relay) Close() {
	r.cancel()
	_ = r.listener.Close()
	r.running.Wait()
}

func (r *Relay) accept(target string) {
	for {
		client, err := r.listener.Accept()
		if err != nil {
			return
		}
		server, err := new(net.Dialer).DialContext(r.ctx, "tcp", target)
		if err != nil {
			_ = client.Close()
			continue
		}
		r.running.Go(func() { r.collect(client, server) })
		r.running.Go(func() { r.collect(server, client) })
	}
}

// collect queues one direction of a connection.
func (r *Relay) collect(from, to net.Conn) {
	context.AfterFunc(r.ctx, func() { _ = from.Close() })
	buffer := make([]byte, 64<<10)
	for open := true; open; {
		n, err := from.Read(buffer)
		p := parcel{to: to, due: time.Now().Add(r.delay)}
		if open = err == nil; open {
			p.data = bytes.Clone(buffer[:n])
		}
		select {
		case r.parcels <- p:
		case <-r.ctx.Done():
			return
		}
	}
}

// deliver ignores a connection's errors, since the reader of that connection meets them too.
func (r *Relay) deliver(clock *alarm.Alarm) {
	defer func() { _ = clock.Close() }()
	for {
		select {
		case p := <-r.parcels:
			clock.SleepUntil(p.due)
			if p.data == nil {
				_ = p.to.Close()
			} else {
				_, _ = p.to.Write(p.data)
			}
		case <-r.ctx.Done():
			return
		}
	}
}
