package link

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/trust"
)

// The settings of a lab's link, which are a manager's defaults.
const (
	timeout   = 2 * time.Second
	keepAlive = time.Second
	lease     = 30 * time.Second
)

// A lab is a link and miniredis on a virtual clock, with wires between them that can be slow or dead.
type lab struct {
	*Link
	redis *miniredis.Miniredis

	mu    sync.Mutex
	state conditions
	wires []*wire     // in the order of their dials
	dials []time.Time // including those that failed
	log   bytes.Buffer
	story []string // each write of a key and each close, such as "0 SET job" and "0 closed"
}

type conditions struct {
	runID    string        // of the server
	late     time.Duration // each reply
	dialTime time.Duration
	dialErr  error
	greeting string // said in place of any reply, by a server that turns new connections away
	dead     int    // the wires below this number carry nothing
	spared   int    // but for those below this number
	holding  bool   // the process has a lock
}

// A wire is one connection.
type wire struct {
	net.Conn
	lab    *lab
	number int
	closed bool
}

func inLab(t *testing.T, f func(*testing.T, *lab)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		b := &lab{redis: miniredis.NewMiniRedis(), state: conditions{runID: "first", holding: true}}
		conn, err := b.redis.Dial() // the only way to start it with no port
		require.NoError(t, err)
		require.NoError(t, conn.Close())
		b.redis.Server().SetPreHook(b.intercept)
		opt := rueidis.ClientOption{InitAddress: []string{"lab:1"}, ForceSingleClient: true, DialCtxFn: b.dial}
		b.Link = Open(opt, Config{
			Timeout: timeout, KeepAlive: keepAlive, Lease: lease, Replicas: 1, Logger: slog.New(slog.NewTextHandler(b, nil)),
		})
		b.Serve(store.Holders{Notice: func(string) {}, InUse: func() []string {
			if b.now().holding {
				return []string{"job"}
			}
			return nil
		}})
		t.Cleanup(func() {
			b.Close()
			b.redis.Close()
			time.Sleep(time.Hour) // for what is on its way
		})
		f(t, b)
	})
}

// inConnectedLab begins just after a reply, when the connection has been open for a while.
func inConnectedLab(t *testing.T, f func(*testing.T, *lab)) {
	t.Helper()
	inLab(t, func(t *testing.T, b *lab) {
		require.NoError(t, b.call(trust.Lock, "warm", timeout).Err)
		time.Sleep(5 * keepAlive)
		synctest.Wait()
		b.story = nil
		f(t, b)
	})
}

func (b *lab) intercept(peer *server.Peer, command string, _ ...string) bool {
	switch command {
	case "INFO":
		peer.WriteBulk("run_id:" + b.now().runID + "\r\nuptime_in_seconds:1000\r\n")
	case "WAIT":
		peer.WriteInt(1)
	default:
		return false
	}
	return true
}

func (b *lab) set(change func(*conditions)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.state)
}

func (b *lab) now() conditions {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.state
}

// kill has the wires so far carry nothing, and tells neither end.
func (b *lab) kill() { b.set(func(c *conditions) { c.dead = len(b.wires) }) }

// cut closes the wires so far.
func (b *lab) cut() {
	for _, w := range read(b, &b.wires) {
		_ = w.Conn.Close()
	}
	synctest.Wait()
}

// read copies one of the lab's records.
func read[T any](b *lab, record *[]T) []T {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(*record)
}

func (b *lab) openWires() (numbers []int) {
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, w := range b.wires {
		if !w.closed {
			numbers = append(numbers, w.number)
		}
	}
	return numbers
}

func (b *lab) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.log.Write(line)
}

func (b *lab) logged(words string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Count(b.log.String(), words)
}

// call writes a key, and waits for limit at most.
func (b *lab) call(need trust.Need, key string, limit time.Duration) Result {
	return b.send(&Batch{Need: func(int) trust.Need { return need }}, key, limit)
}

// confirmedBatch returns a batch that a WAIT follows.
func confirmedBatch(need trust.Need) *Batch {
	return &Batch{
		Need:  func(int) trust.Need { return need },
		Wrote: func([]int, Result) bool { return true },
	}
}

func (b *lab) lockConfirmed(key string) Result {
	return b.send(confirmedBatch(trust.Lock), key, timeout)
}

func (b *lab) renewConfirmed(key string) Result {
	return b.send(confirmedBatch(trust.Renewal), key, lease)
}

func (b *lab) send(batch *Batch, key string, limit time.Duration) Result {
	ctx, cancel := context.WithTimeout(b.Context(), limit)
	defer cancel()
	return sendOne(ctx, b.Link, batch, key)
}

// sendOne has batch write one key.
func sendOne(ctx context.Context, l *Link, batch *Batch, key string) (result Result) {
	batch.Keys = []string{key}
	batch.Encode = func(call *Call, _ []int) { *call = Call{Command: "SET", Keys: batch.Keys, Args: []string{"1"}} }
	batch.Receive = func(_ []int, r Result) { result = r }
	l.Send(ctx, batch)
	return result
}

func (b *lab) dial(ctx context.Context, _ string, _ *net.Dialer, _ *tls.Config) (net.Conn, error) {
	b.mu.Lock()
	b.dials = append(b.dials, time.Now())
	state := b.state
	b.mu.Unlock()
	if !Sleep(ctx, state.dialTime) {
		return nil, ctx.Err()
	}
	if state.dialErr != nil {
		return nil, state.dialErr
	}
	far, err := b.redis.Dial()
	if err != nil {
		return nil, err
	}
	near, middle := net.Pipe()
	b.mu.Lock()
	defer b.mu.Unlock()
	w := &wire{Conn: near, lab: b, number: len(b.wires)}
	b.wires = append(b.wires, w)
	w.relay(far, middle, func(request []byte) ([]byte, time.Duration) { return request, 0 })
	w.relay(middle, far, func(reply []byte) ([]byte, time.Duration) {
		if state.greeting != "" {
			reply = []byte(state.greeting)
		}
		return reply, b.now().late
	})
	return w, nil
}

// relay copies with any amount on its way, as shape changes and delays it.
func (w *wire) relay(to, from net.Conn, shape func([]byte) ([]byte, time.Duration)) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 1000)
	go func() {
		defer close(packets)
		buffer := make([]byte, 4096)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			data, delay := shape(slices.Clone(buffer[:n]))
			if state := w.lab.now(); w.number >= state.dead || w.number < state.spared {
				packets <- packet{data, time.Now().Add(delay)}
			}
		}
	}()
	go func() {
		defer func() { _ = to.Close() }()
		for p := range packets {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data)
		}
	}()
}

func (w *wire) Write(p []byte) (int, error) {
	words := strings.Fields(string(p))
	w.lab.mu.Lock()
	for i, word := range words {
		switch word {
		case "SET":
			w.lab.story = append(w.lab.story, fmt.Sprint(w.number, " SET ", words[i+2]))
		case "WAIT":
			w.lab.story = append(w.lab.story, fmt.Sprint(w.number, " WAIT"))
		}
	}
	w.lab.mu.Unlock()
	return w.Conn.Write(p)
}

func (w *wire) Close() error {
	w.lab.mu.Lock()
	if !w.closed {
		w.closed = true
		w.lab.story = append(w.lab.story, fmt.Sprint(w.number, " closed"))
	}
	w.lab.mu.Unlock()
	return w.Conn.Close()
}
