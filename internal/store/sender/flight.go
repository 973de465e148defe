package sender

import (
	"cmp"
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

// A flight is the requests that leave together. Its worker uses its slices again.
type flight struct {
	sender  *Sender
	confirm bool

	entries []*entry
	batch   link.Batch       // whose names are positions in entries
	reqs    []*store.Request // of the call at hand
	codec   wire.Codec
	sent    time.Time
	fault   error
}

// fly sends the entries, unless connecting failed, and answers each. It returns
// an error if the server is failing.
func (f *flight) fly(codec wire.Codec, unconnected error) (fault error) {
	b := &f.batch
	if b.Encode == nil {
		b.Encode, b.Receive, b.Need = f.encode, f.receive, f.need
		if f.confirm {
			b.Wrote = f.wrote
		}
	}
	b.Keys = b.Keys[:0]
	f.entries = slices.DeleteFunc(f.entries, func(e *entry) bool {
		err := cmp.Or(unconnected, codec.Check(e.req))
		if err != nil {
			e.to.Receive(store.Reply{}, err)
		}
		return err != nil
	})
	for _, e := range f.entries {
		b.Keys = append(b.Keys, e.req.Key)
	}
	f.codec, f.sent, f.fault = codec, time.Now(), unconnected
	f.sender.link.Send(f.sender.limited(), b)
	clear(f.entries)
	clear(f.reqs)
	return f.fault
}

func (f *flight) requests(names []int) []*store.Request {
	clear(f.reqs)
	f.reqs = f.reqs[:0]
	for _, i := range names {
		f.reqs = append(f.reqs, f.entries[i].req)
	}
	return f.reqs
}

func (f *flight) encode(call *link.Call, names []int) { f.codec.Encode(call, f.requests(names)) }

// need says what a request is for, so that the link can tell whether it must wait.
func (f *flight) need(name int) trust.Need {
	e := f.entries[name]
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
	// A call that failed has nothing to confirm.
	_ = wire.Decode(f.requests(names), result, func(i int, reply store.Reply, err error) {
		wrote = wrote || (err == nil && f.reqs[i].Counts(reply.Outcome))
	})
	return wrote
}

func (f *flight) receive(names []int, result link.Result) {
	f.fault = cmp.Or(result.Unconfirmed, f.fault)
	err := wire.Decode(f.requests(names), result, func(i int, reply store.Reply, err error) {
		e := f.entries[names[i]]
		if err == nil && result.Unconfirmed != nil && e.req.Counts(reply.Outcome) {
			reply, err = store.Reply{}, result.Unconfirmed
		}
		reply.Sent = f.sent
		e.to.Receive(reply, err)
	})
	switch {
	case err == nil:
		return
	case errors.Is(err, link.ErrCrossSlot):
		err = wire.ErrCounterSlot
	case !errs.Lasting(err):
		f.fault = err
	}
	for _, i := range names {
		f.entries[i].to.Receive(store.Reply{}, err)
	}
}
