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

// urgentRenewal is the time left of a hold below which the link must not hold its renewal back.
const urgentRenewal = 500 * time.Millisecond

// A flight is the entries that leave together. It belongs to one worker, which uses it and its
// slices again for each flight that it sends.
//
// The link knows each entry as a "name", which is its index in entries. It decides which names
// share a script call, and calls back encode, receive, need, joins and wrote.
type flight struct {
	sender  *Sender
	confirm bool // replicas must confirm its writes

	entries []*entry         // what it carries
	carried load             // what the entries weighed when it left
	batch   link.Batch       // the entries as the link takes them
	reqs    []*store.Request // room for the requests of the script call at hand
	queries []*wire.Query    // room for the queries of the script call at hand
	codec   wire.Codec       // suits the server that the link was connected to when it left
	sent    time.Time        // is no later than the write
	fault   error            // shows that the server is failing; nil if nothing has
}

// fly sends the entries and answers each. If connectErr is not nil, it sends nothing, and that
// is their answer. It returns an error if the server is failing.
func (f *flight) fly(traits link.Traits, connectErr error) (fault error) {
	f.codec = wire.Codec{Process: f.sender.process, FenceExpiry: f.sender.fenceExpiry, Traits: traits}
	f.fault = connectErr
	f.rejectUnsendable(connectErr)
	f.sent = time.Now()
	ctx := f.sender.timeoutContext()
	renewals := f.sendRenewals()
	f.send(ctx)
	if renewals != nil {
		renewalsFault := renewals.await(ctx)
		f.fault = cmp.Or(renewalsFault, f.fault)
	}
	return f.fault
}

// send gives the entries to the link, and returns when each has had its answer.
func (f *flight) send(ctx context.Context) {
	b := &f.batch
	if b.Encode == nil { // only once, since each method value allocates
		b.Encode = f.encode
		b.Receive = f.receive
		b.Need = f.need
		b.Joins = f.joins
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

// rejectUnsendable fails the entries that cannot be sent, and takes them out of the flight.
func (f *flight) rejectUnsendable(connectErr error) {
	f.entries = slices.DeleteFunc(f.entries, func(e *entry) bool {
		err := connectErr
		if err == nil && e.req != nil {
			err = f.codec.Check(e.req)
		}
		if err != nil {
			e.fail(err)
		}
		return err != nil
	})
}

// fail answers the entry with an error.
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

// joins reports whether two neighboring entries may share a script call.
func (f *flight) joins(name, next int) bool {
	form := f.entries[name].form()
	return form == f.entries[next].form() && form.TakesMany()
}

// requests returns the requests of some entries, in a slice that is good until the next call.
func (f *flight) requests(names []int) []*store.Request {
	clear(f.reqs)
	f.reqs = f.reqs[:0]
	for _, i := range names {
		f.reqs = append(f.reqs, f.entries[i].req)
	}
	return f.reqs
}

// encode makes one call for some entries, which are all requests or all queries of one form.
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
	waited := time.Since(f.sender.epoch) - e.submitted
	if e.req.Valid-waited < urgentRenewal {
		return trust.UrgentRenewal
	}
	return trust.Renewal
}

// wrote reports whether a call wrote anything that replicas must confirm.
func (f *flight) wrote(names []int, result link.Result) (wrote bool) {
	if f.entries[names[0]].query != nil {
		return true // the only query in a flight that replicas confirm is a ping
	}
	// A call that failed has nothing to confirm.
	_ = wire.Decode(f.requests(names), result, func(i int, reply store.Reply, err error) {
		if err == nil && f.reqs[i].Counts(reply.Outcome) {
			wrote = true
		}
	})
	return wrote
}

// receive answers some entries with the result of their call.
func (f *flight) receive(names []int, result link.Result) {
	f.fault = cmp.Or(result.Unconfirmed, f.fault)
	first := f.entries[names[0]]
	switch {
	case result.Err != nil: // it may be for several calls, of any forms
		f.failAll(names, result.Err)
	case first.query != nil:
		wire.Split(first.form(), len(names), result, func(i int, part link.Result) {
			f.entries[names[i]].query.answer(part)
		})
	default:
		f.reply(names, result)
	}
}

// reply answers the requests of one call. A write that too few replicas have confirmed is an error.
func (f *flight) reply(names []int, result link.Result) {
	err := wire.Decode(f.requests(names), result, func(i int, reply store.Reply, err error) {
		e := f.entries[names[i]]
		if err == nil && result.Unconfirmed != nil && e.req.Counts(reply.Outcome) {
			reply = store.Reply{}
			err = result.Unconfirmed
		}
		reply.Sent = f.sent
		e.to.Receive(reply, err)
	})
	if err != nil {
		f.failAll(names, err)
	}
}

// failAll answers some entries with an error. One that may pass is a sign that the server is failing.
func (f *flight) failAll(names []int, err error) {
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
