package actors

import (
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/actorlock/actorlock/internal/store"
)

// system is shared by all registries. It has no goroutine, so it needs no shutdown.
var system = sync.OnceValue(func() *actor.ActorSystem {
	s := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger {
		return slog.New(slog.DiscardHandler)
	}))
	// With more than one bucket, protoactor computes a negative index on 32-bit
	// platforms. The one that stays is itself sharded; the rest took 2.8 MiB.
	pids := s.ProcessRegistry.LocalPIDs
	pids.LocalPIDs = append(pids.LocalPIDs[:0:0], pids.LocalPIDs[0])
	return s
})

// retired makes lockActor.unread negative for good.
const retired = math.MinInt64

// A lockActor is the protoactor actor of one name, and the host of its lock.
type lockActor struct {
	registry *Registry
	key      string
	pid      *actor.PID
	mailbox  mailbox

	// unread counts the events that were sent and not yet handled. protoactor
	// drops what reaches a stopping actor, so this one stops only at zero, and
	// a later sender learns of it here.
	unread  atomic.Int64
	waiters atomic.Int64 // for Stats

	lock    lock
	timer   *time.Timer
	alarm   time.Time // for which the timer is set
	unwatch [2]func() // by store.Channel
}

// A nursery spawns actors, one at a time. protoactor's props take no arguments
// and are large, so one set serves them all.
type nursery struct {
	props *actor.Props
	next  *lockActor
}

func (n *nursery) spawn(r *Registry, key string) *lockActor {
	if n.props == nil {
		n.props = actor.PropsFromProducer(
			func() actor.Actor { return n.next },
			actor.WithMailbox(func() actor.Mailbox { return &n.next.mailbox }),
		)
	}
	a := &lockActor{registry: r, key: key}
	a.lock = lock{host: a, cfg: &r.cfg, key: key}
	n.next = a
	a.pid = system().Root.Spawn(n.props)
	return a
}

// send reports false if the actor has retired.
func (a *lockActor) send(e event) bool {
	if a.unread.Add(1) < 0 {
		return false
	}
	system().Root.Send(a.pid, e)
	return true
}

// Receive implements actor.Actor. It never waits, and runs no code of the user's.
func (a *lockActor) Receive(ctx actor.Context) {
	e, ok := ctx.Message().(event)
	if !ok {
		return // protoactor's own: Started, Stopping, Stopped
	}
	if _, ok := e.(ticked); ok {
		a.alarm = time.Time{}
	}
	a.step(e)
	a.waiters.Store(int64(a.lock.queue.len))

	if a.unread.Add(-1) == 0 && a.lock.idle() && a.unread.CompareAndSwap(0, retired) {
		if a.timer != nil {
			a.timer.Stop()
		}
		a.registry.forget(a)
		ctx.Stop(a.pid)
	}
}

// step recovers by itself, since protoactor would restart the actor and leave
// its callers waiting.
func (a *lockActor) step(e event) {
	defer func() {
		if cause := recover(); cause != nil {
			a.registry.log(slog.LevelError, "a lock's actor panicked", a.key,
				slog.Any("panic", cause), slog.String("stack", string(debug.Stack())))
			a.lock.recover(e, fmt.Errorf("internal error: %v", cause))
		}
	}()
	a.lock.step(time.Now(), e)
}

func (a *lockActor) start(c *call) {
	r := a.registry
	r.calls.Add(1)
	r.workers.Go(func() {
		reply, err := r.store.Do(r.callContext(c.sent), c.Request)
		a.send(replied{c, reply, err})
		r.logFault(c.Key, err)
	})
}

// setAlarm leaves alone a timer that will fire sooner. A tick too many is
// harmless, and most steps then touch no timer.
func (a *lockActor) setAlarm(at time.Time) {
	if at.IsZero() || (!a.alarm.IsZero() && !at.Before(a.alarm)) {
		return
	}
	a.alarm = at
	if a.timer == nil {
		a.timer = time.AfterFunc(time.Until(at), func() { a.send(ticked{}) })
	} else {
		a.timer.Reset(time.Until(at))
	}
}

func (a *lockActor) listen(channel store.Channel, on bool) {
	r := a.registry
	if on {
		a.unwatch[channel] = r.store.Watch(a.key, channel, func() { a.send(woken{}) })
		r.subscriptions.Add(1)
	} else if unwatch := a.unwatch[channel]; unwatch != nil { // nil if Watch panicked
		a.unwatch[channel] = nil
		r.subscriptions.Add(-1)
		unwatch()
	}
}

func (a *lockActor) nextSerial(now time.Time) int64 { return a.registry.nextSerial(now) }

func (a *lockActor) jitter(d time.Duration) time.Duration { return d - rand.N(d/2+1) }

func (a *lockActor) report(what incident) { a.registry.report(a.key, what) }
