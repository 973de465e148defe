package sender

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/internal/store/trust"
	"github.com/actorlock/actorlock/internal/store/wire"
)

// urgentRenewal is how little may be left of a hold before its renewal cannot be held back.
const urgentRenewal = 500 * time.Millisecond

// A flight is the entries that leave together. Its worker uses its slices again.
type flight struct {
	sender  *Sender
	confirm bool // replicas must confirm its writes

	entries []*entry
	carried load             // what the entries weigh
	batch   link.Batch       // whose names are positions in entries
	reqs    []*store.Request // of the call at hand
	queries []*wire.Query    // likewise
	codec   wire.Codec
	sent    time.Time // no later than the write
	fault   error     // set if the server is failing
}

// fly sends the entries, unless connecting failed, and answers each. It returns
// an error if the server is failing.
func (f *flight) fly(traits link.Traits, unconnected error) (fault error) {
	f.codec = wire.Codec{Process: f.sender.process, FenceExpiry: f.sender.fenceExpiry, Traits: traits}
	f.fault = unconnected
	f.rejectUnsendable(unconnected)
	f.sent = time.Now()
	ctx := f.sender.timeoutContext()
	renewals := f.sendRenewals()
	f.send(ctx)
	if renewals != nil {
		f.fault = cmp.Or(renewals.await(ctx), f.fault)
	}
	return f.fault
}

// send returns when each entry has had its answer.
func (f *flight) send(ctx context.Context) {
	b := &f.batch
	if b.Encode == nil {
		b.Encode, b.Receive, b.Need, b.Joins = f.encode, f.receive, f.need, f.joins
		if f.confirm {
			b.Wrote = f.wrote
		}
	}
	if slices.ContainsFunc(f.entries, func(e *entry) bool { return e.query != nil }) {
		f.arrangeQueries()
	}
	b.Keys = b.Keys[:0]
	for _, e := range f.entries {
		b.Keys = append(b.Keys, e.key())
	}
	f.sender.link.Send(ctx, b)
	clear(f.entries)
	clear(f.reqs)
	clear(f.queries)
}

// rejectUnsendable answers the entries that cannot be sent, and takes them out of the flight.
func (f *flight) rejectUnsendable(unconnected error) {
	f.entries = slices.DeleteFunc(f.entries, func(e *entry) bool {
		err := unconnected
		if err == nil && e.req != nil {
			err = f.codec.Check(e.req)
		}
		if err != nil {
			e.fail(err)
		}
		return err != nil
	})
}

func (e *entry) fail(err error) {
	if e.query != nil {
		e.query.answer(link.Result{Err: err})
	} else {
		e.to.Receive(store.Reply{}, err)
	}
}

// arrangeQueries puts the queries behind the requests, and beside those with which they can
// share a call. Of those that ask the same it keeps one: a thousand callers may all ask
// about a lock that has thousands of readers.
func (f *flight) arrangeQueries() {
	slices.SortStableFunc(f.entries, func(a, b *entry) int { return cmp.Compare(a.form(), b.form()) })
	firsts := map[wire.Query]*query{}
	f.entries = slices.DeleteFunc(f.entries, func(e *entry) bool {
		q := e.query
		if q == nil || !q.Repeatable {
			return false
		}
		first := firsts[q.Query]
		if first == nil {
			firsts[q.Query] = q
			return false
		}
		q.duplicate = first.duplicate
		first.duplicate = q
		return true
	})
}

func (f *flight) joins(name, next int) bool {
	form := f.entries[name].form()
	return form == f.entries[next].form() && form.TakesMany()
}

func (f *flight) requests(names []int) []*store.Request {
	clear(f.reqs)
	f.reqs = f.reqs[:0]
	for _, i := range names {
		f.reqs = append(f.reqs, f.entries[i].req)
	}
	return f.reqs
}

func (f *flight) encode(call *link.Call, names []int) {
	if f.entries[names[0]].query == nil {
		f.codec.Encode(call, f.requests(names))
		return
	}
	clear(f.queries)
	f.queries = f.queries[:0]
	for _, i := range names {
		f.queries = append(f.queries, &f.entries[i].query.Query)
	}
	f.codec.EncodeQueries(call, f.queries)
}

// need says what an entry is for, so that the link can tell whether it must wait.
func (f *flight) need(name int) trust.Need {
	e := f.entries[name]
	switch {
	case e.form() == wire.PingForm:
		return trust.Ping
	case e.query != nil:
		return trust.Read
	}
	switch e.req.Op {
	case store.Acquire:
		return trust.Lock
	case store.Release, store.Transfer:
		return trust.Release
	case store.Check:
		return trust.Read
	}
	if waited := time.Since(f.sender.epoch) - e.submitted; e.req.Valid-waited < urgentRenewal {
		return trust.UrgentRenewal
	}
	return trust.Renewal
}

func (f *flight) wrote(names []int, result link.Result) (wrote bool) {
	if f.entries[names[0]].query != nil {
		return true // only a ping takes such a flight
	}
	// A call that failed has nothing to confirm.
	_ = wire.Decode(f.requests(names), result, func(i int, reply store.Reply, err error) {
		wrote = wrote || (err == nil && f.reqs[i].Counts(reply.Outcome))
	})
	return wrote
}

func (f *flight) receive(names []int, result link.Result) {
	f.fault = cmp.Or(result.Unconfirmed, f.fault)
	first := f.entries[names[0]]
	switch {
	case result.Err != nil: // it may be for several calls, of any forms
		f.failAll(names, result)
	case first.query != nil:
		wire.Split(first.form(), len(names), result, func(i int, part link.Result) { f.entries[names[i]].query.answer(part) })
	default:
		f.reply(names, result)
	}
}

// reply answers the requests of one call.
func (f *flight) reply(names []int, result link.Result) {
	result.Err = wire.Decode(f.requests(names), result, func(i int, reply store.Reply, err error) {
		e := f.entries[names[i]]
		if err == nil && result.Unconfirmed != nil && e.req.Counts(reply.Outcome) {
			reply, err = store.Reply{}, result.Unconfirmed
		}
		reply.Sent = f.sent
		e.to.Receive(reply, err)
	})
	if result.Err != nil {
		f.failAll(names, result)
	}
}

func (f *flight) failAll(names []int, result link.Result) {
	err := result.Err
	if !errs.Lasting(err) {
		f.fault = err
	}
	for _, i := range names {
		e := f.entries[i]
		if e.req != nil && errors.Is(err, link.ErrCrossSlot) {
			e.fail(wire.ErrCounterSlot)
		} else {
			e.fail(err)
		}
	}
}
