// Package wire turns requests into calls of the scripts, and their replies back.
// scripts/call.lua describes the form of a call.
package wire

import (
	"strconv"
	"strings"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/scripts"
)

// ErrCounterSlot is the only way in which one request can span two slots.
var ErrCounterSlot = errs.Invalidf("on a Cluster, the braces in a fenced name must form a hash tag, as in {user:1}:cart")

// A Codec makes the calls of one process to one deployment.
type Codec struct {
	Process     string
	FenceExpiry time.Duration // of a fencing counter; 0 for none
	link.Traits
}

// Check refuses a request that the server would.
func (c Codec) Check(req *store.Request) error {
	if c.Cluster && req.Want.Tokens > 0 && scripts.Slot(scripts.CounterKey(req.Key)) != scripts.Slot(req.Key) {
		return ErrCounterSlot
	}
	return nil
}

// Encode makes call one for all of reqs. It uses call's slices again.
func (c Codec) Encode(call *link.Call, reqs []*store.Request) {
	w := c.begin(call, scripts.Locks)
	var buffer [256]byte
	for _, req := range reqs {
		t := terms(buffer[:0]).ofRequest(req)
		if writesCounter(req) {
			t = t.duration("counter_ttl", c.FenceExpiry)
		}
		w.add(req.Key, req.Serial, req, keysOf(req), t)
	}
	w.endSection()
}

func writesCounter(req *store.Request) bool { return req.Want.Tokens > 0 || req.Op == store.Fence }

// keysOf returns how many of the lock, its queue and its counter a request needs.
func keysOf(req *store.Request) int {
	switch {
	case writesCounter(req):
		return 3
	case req.Op == store.Restore, req.Op == store.Check, req.Op == store.Renew && !req.Alert:
		return 1
	}
	return 2
}

// kind says whether plain.lua should try a request, which is nil for an operator's. For
// a process that has just held the lock, or is in its queue, that try would be wasted.
func (c Codec) kind(req *store.Request, keys int) string {
	switch {
	case req == nil, req.Keep.Any(), req.StandIn.Owner != "", req.Yields, req.Place.Position != 0:
	case req.Op == store.Acquire && !req.Want.Shared && req.Want.Tokens == 0 && req.Note == "":
		return strconv.FormatInt(millis(req.Want.TTL), 10)
	case req.Op == store.Release && req.Place.Patience == 0 && c.Sharded:
		return "SPUBLISH"
	case req.Op == store.Release && req.Place.Patience == 0:
		return "PUBLISH"
	}
	return strconv.Itoa(-keys)
}

// A writer adds requests to a call, in runs that have the same terms.
type writer struct {
	Codec
	call      *link.Call
	sectionAt int // where the latest run starts in call.Args
	count     int // of its requests

	// positions has one for each of those requests, or none at all. They join the terms only when the
	// run ends, so that the rechecks of many names are one run, whose terms Redis decodes once.
	positions []int64
}

func (c Codec) begin(call *link.Call, script *scripts.Script) writer {
	*call = link.Call{Script: script, Keys: call.Keys[:0], Args: call.Args[:0]}
	return writer{Codec: c, call: call}
}

// add appends a request. Its terms decide its kind.
func (w *writer) add(key string, serial int64, req *store.Request, keys int, t terms) {
	call, text := w.call, t.number("keys", int64(keys)).flag("sharded", w.Sharded).json()
	placed := req != nil && req.Place.Position != 0
	if w.count == 0 || call.Args[w.sectionAt+2] != string(text) || placed != (len(w.positions) > 0) {
		w.endSection()
		w.sectionAt, w.count = len(call.Args), 0
		call.Args = append(call.Args, w.kind(req, keys), "", string(text))
	}
	w.count++
	if placed {
		w.positions = append(w.positions, req.Place.Position)
	}
	call.Args[w.sectionAt+1] = strconv.Itoa(w.count)
	call.Args = append(call.Args, store.Owner(w.Process, serial))
	call.Keys = append(call.Keys, key)
	if keys > 1 {
		call.Keys = append(call.Keys, scripts.QueueKey(key))
	}
	if keys > 2 {
		call.Keys = append(call.Keys, scripts.CounterKey(key))
	}
}

// endSection adds the latest run's positions to its terms.
func (w *writer) endSection() {
	if len(w.positions) == 0 {
		return
	}
	var buffer [256]byte
	text := &w.call.Args[w.sectionAt+2]
	t := append(terms(buffer[:0]), strings.TrimSuffix(*text, "}")...)
	*text = string(t.list("positions", w.positions).json())
	w.positions = w.positions[:0]
}

func (t terms) ofRequest(req *store.Request) terms {
	t = t.text("op", req.Op.String())
	if req.Keep.Any() || req.StandIn.Owner != "" || req.Yields {
		t = t.number("since", req.Since)
	}
	t = t.duration("keep", req.Keep.TTL).duration("ttl", req.Want.TTL)
	if req.Keep.Shared {
		t = t.number("keep_permits", int64(req.Keep.Permits))
	}
	if req.Want.Shared {
		t = t.number("permits", int64(req.Want.Permits)).nonZero("least", int64(req.Want.Least)).nonZero("limit", int64(req.Want.Limit))
	}
	return t.nonZero("tokens", req.Want.Tokens).flag("resume", req.Want.Resume).flag("yields", req.Yields).
		duration("patience", req.Place.Patience).flag("heir", req.Place.Heir).
		text("stand_in", req.StandIn.Owner).duration("stand_in_ttl", req.StandIn.TTL).
		text("note", req.Note).duration("head_start", req.HeadStart).nonZero("token", req.Token).
		flag("held", req.Valid > 0).flag("alert", req.Alert).flag("deaf", req.Deaf)
}

// millis rounds up: a key must not expire before its holder expects it to.
func millis(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }
