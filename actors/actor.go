package actors

import (
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// retired makes lockActor.unread negative for good.
const retired = math.MinInt64

// A lockActor is the actor of one name, and the host of its lock.
type lockActor struct {
	registry *Registry
	key      string
	shell    *shell

	// unread counts the events that were sent and not yet handled. The actor
	// retires only at zero, and a later sender learns of it here.
	unread atomic.Int64

	// For Stats.
	waiters atomic.Int64
	oldest  atomic.Pointer[Claim]

	lock    lock
	unwatch [2]func() // by store.Channel

	tickBy     instant // a tick is on its way, or will be sent by then
	alarmIndex int     // belongs to the alarmClock
}

func newLockActor(r *Registry, key string) *lockActor {
	a := &lockActor{registry: r, key: key, tickBy: never, alarmIndex: unset}
	a.lock, a.shell = lock{host: a, cfg: &r.cfg, key: key}, r.shells.take(a)
	return a
}

// send reports false if the actor has retired.
func (a *lockActor) send(e event) bool {
	if a.unread.Add(1) < 0 {
		return false
	}
	system().Root.Send(a.shell.pid, e)
	return true
}

// receive never waits. Ending a hold's context calls the methods of its parent,
// and it runs no other code of the user's.
func (a *lockActor) receive(e event) {
	if _, ok := e.(ticked); ok {
		a.tickBy = never
	}
	a.step(e)
	a.publish()

	if a.unread.Add(-1) == 0 && a.lock.idle() && a.unread.CompareAndSwap(0, retired) {
		a.registry.alarms.clear(a)
		a.registry.shells.give(a.shell)
		a.registry.forget(a)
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
	a.lock.step(a.registry.now(), e)
}

// publish lets Stats see the lock without a message. It also comes before each
// answer and each call, so that Stats is never behind what a caller or Redis knows.
func (a *lockActor) publish() {
	var oldest *Claim
	if t := a.lock.tenure; t != nil {
		oldest = t.holders.head
	}
	if a.oldest.Load() != oldest {
		a.oldest.Store(oldest)
	}
	if n := int64(a.lock.queue.len); a.waiters.Load() != n {
		a.waiters.Store(n)
	}
}

func (a *lockActor) start(c *call) store.Pending {
	c.actor = a
	a.publish()
	return a.registry.store.Submit(&c.Request, c.class, c)
}

// Receive implements store.Receiver.
func (c *call) Receive(reply store.Reply, err error) {
	r := c.actor.registry
	r.calls.Add(1)
	if err != nil {
		r.logFault(c.Key, r.timeOf(c.made), err) // first, or the caller could close the manager before it is logged
	}
	c.actor.send(replied{c, reply, max(r.instantOf(reply.Sent), c.made), err})
}

// setAlarm leaves alone an alarm that will ring sooner. A tick too many is
// harmless, and most steps then touch nothing that names share.
func (a *lockActor) setAlarm(at instant) {
	if at < a.tickBy {
		a.tickBy = at
		a.registry.alarms.set(a, at)
	}
}

func (a *lockActor) listen(channel store.Channel, on bool) {
	r := a.registry
	if on {
		a.unwatch[channel] = r.store.Watch(a.key, channel, func(handed int64) { a.send(woken{handed}) })
		r.subscriptions.Add(1)
	} else if unwatch := a.unwatch[channel]; unwatch != nil { // nil if Watch panicked
		a.unwatch[channel] = nil
		r.subscriptions.Add(-1)
		unwatch()
	}
}

func (a *lockActor) hearNotices()       { a.registry.hearNotices() }
func (a *lockActor) hearsNotices() bool { return a.registry.reachable.Load() }

func (a *lockActor) nextSerial(now instant) int64 { return a.registry.nextSerial(now) }

func (a *lockActor) jitter(d time.Duration) time.Duration { return d - rand.N(d/2+1) }

func (a *lockActor) report(what incident) { a.registry.report(a.key, what) }
