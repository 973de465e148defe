package sender

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/internal/store/wire"
	"github.com/actorlock/actorlock/scripts"
)

// A flight is the requests that leave together. Its worker uses its slices again.
type flight struct {
	sender  *Sender
	confirm bool

	entries []*entry
	reqs    []*store.Request // of entries
	batches []batch
	calls   []link.Call // of batches
	sent    time.Time
	fault   error
}

// A batch is the entries that share a script call.
type batch struct {
	from, to int
	resent   bool // an earlier copy may have run
}

// fly sends the entries, unless connecting failed, and answers each. It returns
// an error if the server is failing.
func (f *flight) fly(codec wire.Codec, unconnected error) (fault error) {
	f.entries = slices.DeleteFunc(f.entries, func(e *entry) bool {
		err := cmp.Or(unconnected, codec.Check(e.req))
		if err != nil {
			e.to.Receive(store.Reply{}, err)
		}
		return err != nil
	})
	f.pack(NamesInACall(codec.Peer), codec.Cluster || codec.Peer.Kind == store.ClusterNode || f.sender.sharded.Load())
	f.sent, f.fault = time.Now(), unconnected
	for batches := f.batches; len(batches) > 0; {
		batches = f.exchange(codec, batches)
	}
	clear(f.entries)
	clear(f.reqs)
	return f.fault
}

// NamesInACall returns how many names may share a script call to peer. It goes by
// what the peer has said of itself, and never by an error that failed to come.
func NamesInACall(peer store.Peer) int {
	if peer.Kind == store.Unknown {
		return 1
	}
	return CallSize
}

// pack cuts the entries into batches. Where slots matter, a script call takes one.
func (f *flight) pack(size int, bySlot bool) {
	if bySlot && len(f.entries) > 1 {
		for _, e := range f.entries {
			e.slot = uint16(scripts.Slot(e.req.Key)) //nolint:gosec // below 16,384
		}
		slices.SortStableFunc(f.entries, func(a, b *entry) int { return cmp.Compare(a.slot, b.slot) })
	}
	f.reqs, f.batches = f.reqs[:0], f.batches[:0]
	from := 0
	for i, e := range f.entries {
		f.reqs = append(f.reqs, e.req)
		if to := i + 1; to == len(f.entries) || to-from == size || f.entries[to].slot != e.slot {
			f.batches, from = append(f.batches, batch{from: from, to: to}), to
		}
	}
}

// exchange sends batches and answers their entries, but for those that it
// returns to be sent singly.
func (f *flight) exchange(codec wire.Codec, batches []batch) (singles []batch) {
	f.calls = slices.Grow(f.calls[:0], len(batches))[:len(batches)]
	for i, b := range batches {
		codec.Encode(&f.calls[i], f.reqs[b.from:b.to])
	}
	results, unconfirmed := f.run(batches)
	if unconfirmed != nil {
		f.fault = unconfirmed
	}
	for i, b := range batches {
		result := b.own(results[i])
		err := f.deliver(b, result, unconfirmed)
		if errors.Is(result.Err, link.ErrCrossSlot) {
			f.sender.sharded.Store(true)
		}
		switch {
		case err == nil:
		case b.to-b.from > 1 && MayBeOneNames(result.Err):
			for at := b.from; at < b.to; at++ {
				singles = append(singles, batch{at, at + 1, result.Resent})
			}
		default:
			f.fail(b, result, err)
		}
	}
	return singles
}

// own adds to a result what b knows of earlier copies.
func (b batch) own(result link.Result) link.Result {
	result.Resent = result.Resent || b.resent
	return result
}

func (f *flight) run(batches []batch) (results []link.Result, unconfirmed error) {
	ctx := f.sender.limited()
	if !f.confirm {
		return f.sender.link.Run(ctx, f.calls), nil
	}
	return f.sender.link.RunConfirmed(ctx, f.calls, func(results []link.Result) (wrote bool) {
		for i, b := range batches {
			reqs := f.reqs[b.from:b.to]
			// A call that failed has nothing to confirm.
			_ = wire.Decode(reqs, b.own(results[i]), func(i int, reply store.Reply, err error) {
				wrote = wrote || (err == nil && reqs[i].Counts(reply.Outcome))
			})
		}
		return wrote
	})
}

// deliver answers b's entries, or none if it returns the error of the whole call.
func (f *flight) deliver(b batch, result link.Result, unconfirmed error) error {
	return wire.Decode(f.reqs[b.from:b.to], result, func(i int, reply store.Reply, err error) {
		e := f.entries[b.from+i]
		if err == nil && unconfirmed != nil && e.req.Counts(reply.Outcome) {
			reply, err = store.Reply{}, errs.WithUnsent(unconfirmed, false)
		}
		reply.Sent = f.sent
		e.to.Receive(reply, err)
	})
}

// fail answers b's entries with the error of their whole call.
func (f *flight) fail(b batch, result link.Result, err error) {
	switch {
	case errors.Is(result.Err, link.ErrCrossSlot):
		err = wire.ErrCounterSlot
	case result.Resent:
		err = errs.WithUnsent(err, false)
	case result.Err != nil && errs.Lasting(err):
		err = errs.WithUnsent(err, true) // the server turned it away
	}
	if !errs.Lasting(err) {
		f.fault = err
	}
	for _, e := range f.entries[b.from:b.to] {
		e.to.Receive(store.Reply{}, err)
	}
}

// movingSlot matches the refusals of a call of which only some keys have moved.
var movingSlot = regexp.MustCompile(`\b(ASK|TRYAGAIN)\b|non local key`)

// MayBeOneNames reports whether a call for several names may have been refused
// for the sake of one, such as a key that the ACL denies. Then the others will
// succeed if they are sent singly.
func MayBeOneNames(err error) bool {
	return err != nil && !errs.Unsent(err) && (errs.Lasting(err) || movingSlot.MatchString(err.Error()))
}
