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
//
// Its mailbox lets one goroutine at a time into receive. That goroutine owns the lock, and
// every field that changes, unless the field's comment says otherwise.
type lockActor struct {
	registry *Registry
	key      string        // of the lock in Redis
	proto    *protoProcess // hosts this actor until it retires, and then another
	lock     *lock.Lock    // points into proto, so it must not be used once the actor is forgotten

	// unread counts the events that were sent and not yet handled. The actor retires only at
	// zero, and then makes it negative, which is how a later sender learns of that.
	unread atomic.Int64

	// These copy the lock's state after each step, so that any goroutine can read it with no message.
	waiters atomic.Int64               // how many claims wait
	holders atomic.Int64               // how many claims hold
	oldest  atomic.Pointer[lock.Claim] // the holder that came first, or nil

	// pending is the call in flight, or nil.
	pending store.Pending
	// sleptAtSubmit is what the clock's Slept was when the latest call was submitted.
	sleptAtSubmit time.Duration
	// unsubscribe ends the subscription to each store.Channel. It is nil where there is none.
	unsubscribe [2]func()

	// tickBy is the time by which a Ticked will have been sent, or Never if none is coming.
	tickBy lock.Instant
	// alarmIndex is the position of the actor's alarm in the heap, or unset. alarmClock.mu guards it.
	alarmIndex int
}

// An awaited wraps an event whose sender waits for it. The actor closes done once it has
// carried out the event's effects.
type awaited struct {
	lock.Event
	done chan struct{}
}

// These two are for the actor alone, and never reach the lock. Each embeds a nil Event only
// so that it can be sent as one.
type (
	// A reportRequest has the actor call the Reporter of each claim.
	reportRequest struct{ lock.Event }

	// A suspendEnded says that the machine has been suspended, so that the holds' Go timers
	// are late. The lock need not hear of it, since its alarm is on a clock that went on.
	suspendEnded struct{ lock.Event }
)

// send gives the actor an event, and reports false if the actor has retired. An idle actor
// handles the event on this goroutine, before send returns.
func (a *lockActor) send(e lock.Event) bool {
	if a.unread.Add(1) < 0 {
		return false
	}
	system().Root.Send(a.proto.pid, e)
	return true
}

// sendAndWait returns once the actor has carried out the effects of an event, or at once if the
// actor has retired.
func (a *lockActor) sendAndWait(e lock.Event) {
	done := make(chan struct{})
	sent := a.send(awaited{Event: e, done: done})
	if sent {
		<-done
	}
}

// receive handles one event, and never waits. Ending a hold's context calls the methods of
// that context's parent. No other code of the user's runs here.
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

	unread := a.unread.Add(-1)
	if unread == 0 && a.lock.Idle() {
		a.retire()
	}
}

// retire ends an idle actor, unless another event has been sent to it meanwhile.
func (a *lockActor) retire() {
	if !a.unread.CompareAndSwap(0, retired) {
		return
	}
	a.registry.alarms.clear(a)
	a.registry.forget(a)
}

// run steps the lock with an event, and does all that follows from it.
func (a *lockActor) run(e lock.Event) {
	defer a.recoverFrom(e)

	now := a.registry.now()
	alarm := a.step(now, e)

	effects := &a.proto.effects
	for i := 0; i < len(*effects); i++ { //nolint:intrange // a result adds more
		effect := (*effects)[i]
		(*effects)[i] = nil // so that none is carried out twice after a panic
		if result := a.perform(effect); result != nil {
			alarm = a.step(now, result)
		}
	}
	a.proto.clearEffects()

	a.syncSubscription(store.Own)
	a.syncSubscription(store.Redisson)
	if !a.registry.hearsNotices.Load() {
		alarm = min(alarm, a.subscribeToNoticesIfDue(now))
	}

	// An alarm that will ring sooner is left alone, so most steps touch nothing that names share.
	if alarm < a.tickBy {
		a.tickBy = alarm
		a.registry.alarms.set(a, alarm)
	}
}

// recoverFrom, which run defers, keeps a panic to this one name. It logs the panic, and has the
// lock fail its waiters, end its holds and start afresh.
//
// Nothing else would catch it. protoactor recovers only in its own mailbox, which ours replaces,
// so no supervisor hears of a panic, and no actor is restarted. A second panic, while the lock
// handles the first, thus goes up the goroutine that is running the actor. That may be a
// caller's, the store's or the alarm clock's, and unless it recovers, the program ends.
func (a *lockActor) recoverFrom(e lock.Event) {
	cause := recover()
	if cause == nil {
		return
	}
	if _, again := e.(lock.Panicked); again {
		panic(cause)
	}
	a.registry.log(slog.LevelError, "a lock's actor panicked", a.key,
		slog.Any("panic", cause), slog.String("stack", string(debug.Stack())))
	a.run(lock.Panicked{During: e, Err: fmt.Errorf("internal error: %v", cause)})
}

// step steps the lock once, and returns by when it needs a tick. It publishes the new state before
// any effect is carried out, so that Stats is never behind what a caller or Redis knows.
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
