package manager_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

const roundTrip = 20 * time.Millisecond

// A world is a server and its clients on a virtual clock. Only sleeps and round
// trips take time there, so a test can count them however busy the machine is.
type world struct {
	*miniredis.Miniredis
	t         *testing.T
	roundTrip time.Duration // of the managers that are opened next
	links     map[*manager.Manager]*slowLink
}

// simulate runs f in a world. Its test must not be parallel, though subtests may be. A simulation
// never waits, so it would starve the tests on the real clock, whose calls would then time out.
func simulate(t *testing.T, f func(t *testing.T, w *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{miniredis.NewMiniRedis(), t, roundTrip, map[*manager.Manager]*slowLink{}}
		w.ClockTTL(true)
		conn, err := w.Dial() // the only way to start it with no port
		require.NoError(t, errors.Join(err, conn.Close()))
		w.Server().SetPreHook(evictsNothing)
		t.Cleanup(func() {
			w.Close()
			time.Sleep(never) // for what is on its way
		})
		f(t, w)
	})
}

// evictsNothing says what miniredis does not, so that holders need not check their keys.
func evictsNothing(peer *server.Peer, command string, _ ...string) bool {
	if command == "INFO" {
		peer.WriteBulk("maxmemory:0\r\n")
	}
	return command == "INFO"
}

// refuseSubscriptions lets no message come, as for a user with no channels.
func (w *world) refuseSubscriptions() {
	w.Server().SetPreHook(func(peer *server.Peer, command string, args ...string) bool {
		if command == "SUBSCRIBE" {
			peer.WriteError("NOPERM this user has no permissions to access the channel")
			return true
		}
		return evictsNothing(peer, command, args...)
	})
}

// open returns a manager that is connected.
func (w *world) open(cfg manager.Config) *manager.Manager {
	link, delay := new(slowLink), w.roundTrip
	cfg.ClientOption = func(opt *rueidis.ClientOption) {
		single(opt)
		opt.DialCtxFn = func(context.Context, string, *net.Dialer, *tls.Config) (net.Conn, error) {
			far, err := w.Dial()
			near, middle := net.Pipe()
			link.relay(far, middle, 0)
			link.relay(middle, far, delay)
			return near, err
		}
	}
	m := warm(w.t, open(w.t, cfg, "127.0.0.1:1"))
	w.links[m] = link
	return m
}

// cutOff lets nothing pass between m and the server for d. What was sent then arrives late.
func (w *world) cutOff(m *manager.Manager, d time.Duration) {
	w.links[m].silentUntil.Store(time.Now().Add(d).UnixNano())
}

// queueUp returns once the caller is waiting, and its process has nothing more to ask.
func (w *world) queueUp(m *manager.Manager, name string, opts ...manager.Option) <-chan attempt {
	c := goLock(w.t.Context(), m, name, opts...)
	time.Sleep(10 * w.roundTrip)
	return c
}

// timed returns how far the clock moves during f.
func timed(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

type slowLink struct {
	silentUntil atomic.Int64 // in Unix nanoseconds
	lateBy      atomic.Int64 // added to the delay of each reply
}

// relay copies with a delay, and with any amount on its way.
func (l *slowLink) relay(to, from net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 10_000)
	go func() {
		defer close(packets)
		for {
			data := make([]byte, 4096)
			n, err := from.Read(data)
			if err != nil {
				return
			}
			due := time.Now().Add(delay)
			if delay > 0 {
				due = due.Add(time.Duration(l.lateBy.Load()))
			}
			packets <- packet{data[:n], due}
		}
	}()
	go func() {
		defer func() { _ = to.Close() }()
		for p := range packets {
			time.Sleep(time.Until(p.due))
			time.Sleep(time.Until(time.Unix(0, l.silentUntil.Load())))
			_, _ = to.Write(p.data) // a closed connection ends its reader too
		}
	}()
}
