package actors

import (
	"fmt"
	"log/slog"
	"math"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/actors/internal/lock"
	"github.com/actorlock/actorlock/internal/store"
)

// retired makes lockActor.unread negative for good.
const retired = math.MinInt64

// A lockActor is the actor of one name: it steps a lock, and carries out the effects.
type lockActor struct {
	registry *Registry
	key      string
	proto    *protoProcess
	lock     *lock.Lock // in the protoProcess, which serves another name once this actor has retired

	// unread counts the events that were sent and not yet handled. The actor
	// retires only at zero, and a later sender learns of it here.
	unread atomic.Int64

	// For Stats, which sends no message.
	waiters atomic.Int64
	holders atomic.Int64
	oldest  atomic.Pointer[lock.Claim]

	pending     store.Pending // of the call in flight
	slept       time.Duration // the clock's Slept when that call was submitted
	unsubscribe [2]func()     // by store.Channel; nil while it is not listened to

	tickBy     lock.Instant // a tick is on its way, or will be sent by then
	alarmIndex int          // belongs to the alarmClock
}

// An awaited event has done closed once its effects have been carried out.
type awaited struct {
	lock.Event
	done chan struct{}
}

// A reportRequest is no news to the lock.
type reportRequest struct{ lock.Event }

// A suspendEnded says that the machine has been suspended. It is no news to the lock
// either, whose alarm is on a clock that went on.
type suspendEnded struct{ lock.Event }

// send reports false if the actor has retired.
func (a *lockActor) send(e lock.Event) bool {
	if a.unread.Add(1) < 0 {
		return false
	}
	system().Root.Send(a.proto.pid, e)
	return true
}

// receive never waits. Ending a hold's context calls the methods of its parent,
// and it runs no other code of the user's.
func (a *lockActor) receive(e lock.Event) {
	switch message := e.(type) {
	case lock.Ticked:
		a.tickBy = lock.Never
	case lock.Replied:
		a.pending = nil
		a.correctSent(&message.Reply)
	case awaited:
		e = message.Event
		defer close(message.done)
	}
	switch e.(type) {
	case reportRequest:
		a.lock.Claims(func(c *lock.Claim, holds bool) { callerOf(c).Reporter.Report(holds) })
	case suspendEnded:
		a.lock.Claims(func(c *lock.Claim, _ bool) { callerOf(c).setTimerAgain(a.registry) })
	default:
		a.run(e)
	}
	if replied, ok := e.(lock.Replied); ok && !a.lock.Keeps(replied.Call) {
		*replied.Call = lock.Call{}
		spareCalls.Put(replied.Call)
	}
	if a.unread.Add(-1) == 0 && a.lock.Idle() && a.unread.CompareAndSwap(0, retired) {
		a.registry.alarms.clear(a)
		a.registry.forget(a)
	}
}

func (a *lockActor) run(e lock.Event) {
	// protoactor would restart the actor, and leave its callers waiting.
	defer func() {
		if cause := recover(); cause != nil {
			if _, again := e.(lock.Panicked); again {
				panic(cause)
			}
			a.registry.log(slog.LevelError, "a lock's actor panicked", a.key,
				slog.Any("panic", cause), slog.String("stack", string(debug.Stack())))
			a.run(lock.Panicked{During: e, Err: fmt.Errorf("internal error: %v", cause)})
		}
	}()
	r, effects := a.registry, &a.proto.effects
	now := r.now()
	alarm := a.step(now, e)
	for i := 0; i < len(*effects); i++ { //nolint:intrange // a result adds more
		effect := (*effects)[i]
		(*effects)[i] = nil // so that none is carried out twice after a panic
		if result := a.perform(effect); result != nil {
			alarm = a.step(now, result)
		}
	}
	if *effects = (*effects)[:0]; cap(*effects) > usualEffects {
		*effects = nil
	}

	if a.lock.Listens(store.Own) != (a.unsubscribe[store.Own] != nil) {
		a.toggle(store.Own)
	}
	if a.lock.Listens(store.Redisson) != (a.unsubscribe[store.Redisson] != nil) {
		a.toggle(store.Redisson)
	}
	if !r.hearsNotices.Load() {
		if due := a.lock.NoticesDue(); due <= now {
			r.hearNotices()
		} else {
			alarm = min(alarm, due)
		}
	}
	// An alarm that will ring sooner is left alone, so most steps touch nothing that names share.
	if alarm < a.tickBy {
		a.tickBy = alarm
		r.alarms.set(a, alarm)
	}
}

// step publishes before any effect, so that Stats is never behind what a caller or Redis knows.
func (a *lockActor) step(now lock.Instant, e lock.Event) (alarm lock.Instant) {
	alarm = a.lock.Step(now, e, &a.proto.effects)
	if n := int64(a.lock.Holders()); a.holders.Load() != n {
		a.holders.Store(n)
	}
	if oldest := a.lock.Oldest(); a.oldest.Load() != oldest {
		a.oldest.Store(oldest)
	}
	if n := int64(a.lock.Waiters()); a.waiters.Load() != n {
		a.waiters.Store(n)
	}
	return alarm
}
