package manager

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/actorlock/actorlock/actors"
	"github.com/actorlock/actorlock/internal/callsite"
	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/scripts"
)

const (
	maxPool = 4096

	// firstLook is how many names are looked at before all the rest. If a tenth of
	// a pool is free, one of so many is, 29 times in 30.
	firstLook = 32

	// triesPerLook is how many races are lost before a look counts as out of date.
	triesPerLook = 4
)

// LockAny takes exactly one of the names, and [Hold.Name] says which: a worker id,
// a partition or a device from a pool. Duplicates count once, and there may be up to 4,096.
//
//	h, err := m.LockAny(ctx, []string{"gpu:0", "gpu:1", "gpu:2"})
//
// It picks at random among the free ones, so that racing processes spread out, and
// takes three round trips at most unless it loses a race. If none is free it waits
// as [Manager.Lock] does, for whichever comes first. Callers with the same names
// are served in order of arrival, and the first in line counts as a waiter for each
// name. It leaves no key, place or minimum hold on the names that it does not take,
// but with [WithFence] one that it was granted and gave back keeps its counter.
//
// It takes Lock's options. With [WithShared] or [WithLimit], a name is free if it
// has room. It never re-enters: a name that ctx holds counts as taken.
func (m *Manager) LockAny(ctx context.Context, names []string, opts ...Option) (_ *Hold, err error) {
	if names, err = m.distinct(ctx, names, maxPool); err != nil {
		return nil, err
	}
	defer wrap(&err, "lock", "")
	o, err := m.options(forever, opts)
	if err != nil {
		return nil, err
	}
	if err := o.checkTimes(); err != nil {
		return nil, err
	}
	if o.Site = callsite.Record(1); o.Try {
		o.deadline = time.Now().Add(m.cfg.Timeout) // for all its steps together
	}

	wait := m.telemetry.beginWait(ctx, names[0], time.Time{})
	p := &pool{Manager: m, ctx: ctx, outer: innermost(ctx), o: o}
	defer p.won.abandon()
	err = m.unlessEnded(ctx, p.explain(p.take(names)))
	since := wait.end(ctx, err)
	if err != nil {
		return nil, err
	}
	p.won.hold.since = since
	return p.won.keep().hold(), nil
}

// A pool is one call of LockAny.
//
// Callers that must wait queue for one more lock, the turnstile, and only its holder
// queues for the names. If they all did, each would cost a claim on every name, and
// a process with a stream of callers would stay first in line for all names but one.
// The turnstile only keeps order: nothing is unsafe if it is lost.
type pool struct {
	*Manager
	ctx   context.Context
	outer carrier
	o     options

	names     []string // but for those that ctx holds
	turnstile string
	seenTaken time.Time // when Redis last showed that the call must wait
	holder    error     // a refusal of the latest name that was seen held, or nil
	won       attempt
}

var errPoolTaken = fmt.Errorf("%w: each name of the pool is held, or reserved for an earlier waiter", ErrNotAcquired)

// take returns nil once p.won has one of the names.
func (p *pool) take(names []string) error {
	p.names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return find(p.outer, p.Manager, name).stands() })
	if len(p.names) == 0 {
		return fmt.Errorf("%w: the context holds each name of the pool", ErrNotAcquired)
	}
	// Not of all the names, or others would wait behind this call for one that it passes over.
	p.turnstile = scripts.PoolKey(p.names)

	// If the turnstile is held here, a look could only say so.
	if _, behind := p.actors.Holder(p.cfg.Prefix + p.turnstile); p.o.Try || !behind {
		if err := p.pick(true); p.o.Try || p.decides(err) {
			return err
		}
	}
	return p.wait()
}

// decides reports whether there is no point in waiting after what pick returned.
func (p *pool) decides(err error) bool {
	return err == nil || p.timeUp() || (!errors.Is(err, ErrNotAcquired) && errs.Lasting(err))
}

func (p *pool) timeUp() bool { return p.ctx.Err() != nil || p.callLimit(&p.o) <= 0 }

// explain names a holder, if one is known. It blames a wait that ran out on the
// holders if they were seen so lately that Redis missed no deadline.
func (p *pool) explain(err error) error {
	late := errors.Is(err, actors.ErrNoAnswer) && !p.o.Try
	switch {
	case !errors.Is(err, errPoolTaken) && (!late || time.Since(p.seenTaken) >= p.cfg.Timeout):
		return err
	case p.holder != nil:
		return fmt.Errorf("no name of the pool is free: %w", p.holder)
	}
	return errPoolTaken
}

// refused turns the refusal of one name into that of the pool, and passes on any other answer.
func (p *pool) refused(name string, answer error) error {
	o, ok := errors.AsType[*obstacle](answer)
	if !ok {
		return answer
	}
	if name == p.turnstile {
		p.holder = nil // what was seen before that wait is out of date
	} else if o.Owner != "" {
		p.holder = fmt.Errorf("%.100q: %w", name, o)
	}
	return errPoolTaken
}

// pick takes a name that is free now. A newcomer takes none while others wait.
func (p *pool) pick(newcomer bool) error {
	rest := slices.Clone(p.names)
	rand.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	for size := firstLook; len(rest) > 0; {
		some := rest[:min(size, len(rest))]
		free, crowded, err := p.look(some)
		if err != nil {
			return err
		}
		if crowded && newcomer {
			break
		}
		tried := min(len(free), triesPerLook)
		for _, name := range free[:tried] {
			if err := p.try(name); !errors.Is(err, ErrNotAcquired) {
				return err
			}
		}
		if rest = append(rest[len(some):], free[tried:]...); len(free) == 0 {
			size = len(rest)
		}
	}
	p.seenTaken = time.Now()
	return errPoolTaken
}

// look returns those of names that have room, and whether anyone is at the turnstile.
func (p *pool) look(names []string) (free []string, crowded bool, err error) {
	keys := []string{p.cfg.Prefix + p.turnstile}
	for _, name := range names {
		keys = append(keys, p.cfg.Prefix+name)
	}
	statuses, err := askWithin(p.ctx, p.Manager, p.callLimit(&p.o), func(ctx context.Context) ([]store.Status, error) {
		return p.store.Statuses(ctx, keys, store.Arriving)
	})
	if err != nil {
		if p.timeUp() && !errs.Lasting(err) && !p.seenTaken.IsZero() {
			err = actors.ErrNoAnswer // however the store has put it
		}
		return nil, false, err
	}
	for i, s := range statuses[1:] {
		joinable := p.o.Shared && s.Sharers > 0 && s.Waiting == 0 && (!p.o.limited || s.Permits+p.o.Weight <= p.o.Limit)
		if s.Owner == "" || joinable {
			free = append(free, names[i])
		} else if i == len(names)-1 {
			_ = p.refused(names[i], p.describe(names[i], &actors.Taken{Owner: s.Owner, Note: s.Note}))
		}
	}
	return free, statuses[0].Owner != "" || statuses[0].Waiting > 0, nil
}

func (p *pool) try(name string) (err error) {
	o := p.o
	o.Try = true
	if p.won, err = p.queue(p.ctx, p.outer, name, &o); err != nil {
		return err
	}
	return p.refused(name, p.won.await(p.ctx.Done(), time.After(p.callLimit(&o))))
}

// wait passes the turnstile, and then takes the first name that comes.
func (p *pool) wait() (err error) {
	var turn attempt
	var claims []attempt
	defer func() { p.giveBack(append(claims, turn)) }()

	// A caller that dies at the turnstile holds up the rest for about as long as a
	// dead waiter's place would. Propped has this lease renewed, and its end is no news.
	var o options
	o.Lease, o.Fixed, o.Propped, o.Site = min(p.cfg.Lease, max(3*p.cfg.Recheck, time.Second)), true, true, p.o.Site
	if turn, err = p.queue(p.ctx, p.outer, p.turnstile, &o); err != nil {
		return err
	}
	defer p.roster.waitsFor(turn.hold, p.names...)()
	if err := turn.await(p.ctx.Done(), p.waitEnd(&p.o)); err != nil {
		return p.refused(p.turnstile, err)
	}
	p.seenTaken, p.holder = time.Now(), nil // the wait so far was not Redis's fault
	if err := p.pick(false); p.decides(err) {
		return err
	}

	claims = make([]attempt, len(p.names))
	cases := []reflect.SelectCase{receiveFrom(p.ctx.Done()), receiveFrom(p.waitEnd(&p.o))}
	stops := len(cases)
	for i, name := range p.names {
		if claims[i], err = p.queue(p.ctx, p.outer, name, &p.o); err != nil {
			return err
		}
		cases = append(cases, receiveFrom(claims[i].hold.claim.Answer()))
	}
	chosen, received, _ := reflect.Select(cases)
	if chosen < stops { // one claim speaks for all, and says whether Redis was answering
		p.won, claims[0] = claims[0], attempt{}
		return p.refused(p.names[0], p.won.answered(p.won.hold.claim.Withdraw()))
	}
	answer, _ := received.Interface().(error)
	p.won, claims[chosen-stops] = claims[chosen-stops], attempt{}
	return p.won.answered(answer)
}

// giveBack abandons the attempts, in order, and gives their releases a moment to finish.
func (p *pool) giveBack(attempts []attempt) {
	answers := make([]<-chan error, len(attempts))
	for i := range attempts {
		answers[i] = attempts[i].abandon()
	}
	moment := overrun
	if p.o.Fixed {
		moment = min(moment, p.o.Lease/100) // the winner's lease is running
	}
	limit := time.After(moment)
	for _, answer := range answers {
		if answer != nil {
			select {
			case <-answer: //nolint:errcheck // a release that fails is retried in the background
			case <-limit:
				return
			}
		}
	}
}

func receiveFrom[T any](c <-chan T) reflect.SelectCase {
	return reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(c)}
}
