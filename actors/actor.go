package actors

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/actors/internal/lock"
	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// retired makes lockActor.unread negative for good.
const retired = math.MinInt64

// spareCalls saves an uncontended lock two fifths of what it would allocate.
var spareCalls = sync.Pool{New: func() any { return new(lock.Call) }}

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

// correctSent adds to a reply's Sent, which is on Go's clock, the suspends that came before
// its call. The lock can then count it from Config.Epoch. A later suspend must stay out:
//  1. A renewal is sent, and Redis confirms it.
//  2. The machine is suspended, and the key expires.
//  3. The machine wakes, and the reply is read. Its lease must not count from now.
func (a *lockActor) correctSent(reply *store.Reply) { reply.Sent = reply.Sent.Add(a.slept) }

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

// perform carries out an effect, and returns what the lock must hear of that, if anything.
func (a *lockActor) perform(effect lock.Effect) lock.Event {
	switch e := effect.(type) {
	case lock.Submit:
		e.Call.Key, e.Call.Shell = a.key, a
		a.slept = a.registry.clock.Slept()
		a.pending = a.registry.store.Submit(&e.Call.Request, e.Call.Class, (*receiver)(e.Call))
	case lock.Recall:
		if a.pending != nil && a.pending.Recall() {
			a.pending = nil
			return lock.Recalled{Call: e.Call}
		}
	case lock.Grant:
		callerOf(e.Claim).deadline = e.Claim.Deadline // with no mutex: the caller looks only once it is answered
		callerOf(e.Claim).answers <- nil
	case lock.Prolong:
		if !callerOf(e.Claim).prolong(a.registry.now(), e.Claim.Deadline) {
			return lock.Lapsed{Claim: e.Claim}
		}
	case lock.Cancel:
		if errors.Is(e.Err, errs.ErrClosed) {
			callerOf(e.Claim).close()
		} else {
			callerOf(e.Claim).end(errs.Lost)
		}
	case lock.Want:
		wanted, _ := callerOf(e.Claim).wantedChannel()
		close(wanted)
	case lock.Release:
		if c := callerOf(e.Claim); !c.releasing.Swap(false) {
			c.answers <- nil
		}
	case lock.Refuse:
		callerOf(e.Claim).answers <- a.explain(a.correctSince(e.Err))
	case lock.Extend:
		select {
		case e.Extension.Shell.(chan error) <- cmp.Or(e.Err, callerOf(e.Extension.Claim).Err()):
		default: // it was answered just before a panic
		}
	case lock.Incident:
		a.registry.report(a.key, e)
	}
	return nil
}

// correctSince makes a local holder's Since fit to be compared with time.Now. The lock
// counts it from Config.Epoch, which after a suspend puts it ahead of Go's clock.
func (a *lockActor) correctSince(err error) error {
	r := a.registry
	if r.clock.Slept() == 0 {
		return err
	}
	taken, ok := errors.AsType[*lock.Taken](err)
	if !ok || !taken.Local {
		return err
	}
	corrected := *taken // a copy, in case other callers get the same refusal
	corrected.Since = r.timeOf(lock.Instant(taken.Since.Sub(r.cfg.Epoch)))
	return &corrected
}

// explain adds to a silence why the call has not even been sent, if it has not.
func (a *lockActor) explain(err error) error {
	if a.pending != nil && (errors.Is(err, lock.ErrNoAnswer) || errors.Is(err, lock.ErrNoRelease)) {
		if holdup, ok := errors.AsType[*errs.Fault](a.pending.Holdup()); ok {
			return fmt.Errorf("%w: %w", err, holdup.Err)
		}
	}
	return err
}

// toggle starts or stops listening to a channel.
func (a *lockActor) toggle(channel store.Channel) {
	if r, unsubscribe := a.registry, a.unsubscribe[channel]; unsubscribe == nil {
		a.unsubscribe[channel] = r.store.Subscribe(a.key, channel, store.Waiter{
			Wake: func(handed int64) { a.send(lock.Woken{Inherited: handed}) },
			Deaf: func(deaf bool) { a.send(lock.Deafened{Channel: channel, Deaf: deaf}) },
		})
		r.subscriptions.Add(1)
	} else {
		a.unsubscribe[channel] = nil
		r.subscriptions.Add(-1)
		unsubscribe()
	}
}

// A receiver is a call as a store.Receiver.
type receiver lock.Call

func (c *receiver) Receive(reply store.Reply, err error) {
	a := c.Shell.(*lockActor)
	// These come first, or the caller could close the manager, or lock again, before them.
	switch r := a.registry; {
	case errs.HeldBack(err) > 0: // it was no call
	case err != nil:
		r.calls.Add(1)
		r.logFault(c.Key, r.timeOf(c.Made), err)
	default:
		r.calls.Add(1)
		if c.Valid > 0 && reply.Evictable && c.Vanished(&reply, time.Duration(r.now()-c.Made)) {
			r.store.Vanished(c.Key)
		}
		// A lock makes its own first check, which is all that a short hold needs. The store
		// makes the rest far more cheaply, for all long holds together.
		if reply.Evictable && c.Op == store.Renew {
			r.store.Guard(c.Key)
			reply.Evictable = false
		}
	}
	c.Reply, c.Err = reply, err
	a.send(lock.Replied{Call: (*lock.Call)(c)})
}
