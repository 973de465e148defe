// Package wire turns requests and queries into calls to Redis, and decodes the replies. It does
// no I/O. scripts/call.lua describes the form of a call, and "Words" in docs/how-it-works.md
// explains serial, stake, place, heir and stand-in.
//
//	encode.go  a lock's requests, as a call of the locks script
//	decode.go  the replies to those
//	query.go   all else that is asked of Redis, such as the status of a lock
//	answer.go  the answers to those
//	terms.go   writes the JSON that a script is given
//	reader.go  reads the parts of a script's reply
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

// ErrCounterSlot says that a lock's fencing counter is in another Cluster slot than the lock.
// That is the only way in which one request can span two slots.
var ErrCounterSlot = errs.Invalidf("on a Cluster, the braces in a fenced name must form a hash tag, as in {user:1}:cart")

// A Codec makes the calls of one process to one deployment.
type Codec struct {
	// Process is how each owner of this process begins. The serial of a request follows it.
	Process string
	// FenceExpiry is how long a fencing counter outlasts its last use. With 0 it never expires.
	FenceExpiry time.Duration
	// Traits say what kind of deployment it is.
	link.Traits
}

// Check returns an error for a request that the server would reject. Such a request must not be encoded.
func (c Codec) Check(req *store.Request) error {
	if !c.Cluster || req.Want.Tokens <= 0 {
		return nil
	}
	counter := scripts.CounterKey(req.Key)
	if scripts.Slot(counter) != scripts.Slot(req.Key) {
		return ErrCounterSlot
	}
	return nil
}

// Encode overwrites call with one call that carries all of reqs. It reuses call's slices.
func (c Codec) Encode(call *link.Call, reqs []*store.Request) {
	w := c.begin(call, scripts.Locks)
	var buffer [256]byte // on the stack, so that the usual terms are built with no allocation
	for _, req := range reqs {
		t := terms(buffer[:0]).ofRequest(req)
		if writesCounter(req) {
			t = t.duration("counter_ttl", c.FenceExpiry)
		}
		w.add(req.Key, req.Serial, req, keysOf(req), t)
	}
	w.endSection()
}

// writesCounter reports whether a request may write the lock's fencing counter.
func writesCounter(req *store.Request) bool { return req.Want.Tokens > 0 || req.Op == store.Fence }

// keysOf returns how many keys a request names. The first is the lock, the second its queue, and
// the third its fencing counter.
func keysOf(req *store.Request) int {
	if writesCounter(req) {
		return 3
	}
	renewsWithoutAlert := req.Op == store.Renew && !req.Alert
	if renewsWithoutAlert || req.Op == store.Restore || req.Op == store.Check {
		return 1
	}
	return 2
}

// kind returns the kind of a section that begins with req, which is nil for a query. The kind says
// whether plain.lua should try the section's requests. call.lua has a table of its values.
func (c Codec) kind(req *store.Request, keys int) string {
	if req != nil && mayBePlain(req) {
		plainAcquire := req.Op == store.Acquire && !req.Want.Shared && req.Want.Tokens == 0 && req.Note == ""
		plainRelease := req.Op == store.Release && req.Place.Patience == 0
		switch {
		case plainAcquire:
			return strconv.FormatInt(millis(req.Want.TTL), 10)
		case plainRelease && c.Sharded:
			return "SPUBLISH"
		case plainRelease:
			return "PUBLISH"
		}
	}
	return strconv.Itoa(-keys)
}

// mayBePlain reports false for requests that plain.lua should not try, whatever their operation.
func mayBePlain(req *store.Request) bool {
	if req.Keep.Any() || req.StandIn.Owner != "" {
		return false // plain.lua can only take or free a whole lock
	}
	// plain.lua serves a lock that nobody else wants. For a process that has just held the lock,
	// or is in its queue, the attempt would be wasted.
	return !req.Yields && req.Place.Position == 0
}

// A section's first three arguments are at these offsets from its start. Its owners follow.
const (
	kindArg = iota
	countArg
	termsArg
)

// A writer adds requests to a call. Consecutive requests that have the same terms form one
// section, so that those terms are sent and decoded once.
type writer struct {
	Codec
	// call is the call that is being written.
	call *link.Call
	// sectionAt is where the latest section starts in call.Args. It means nothing while count is 0.
	sectionAt int
	// count is how many requests the latest section has. It is 0 only before the first request.
	count int

	// positions has the position in the queue of each of those requests, or is empty if none of them
	// has one. Positions differ by request, so they join the terms only when the section ends. The
	// rechecks of many names can thus be one section.
	positions []int64
}

// begin empties call, and returns a writer that makes it a call of script.
func (c Codec) begin(call *link.Call, script *scripts.Script) writer {
	*call = link.Call{Script: script, Keys: call.Keys[:0], Args: call.Args[:0]}
	return writer{Codec: c, call: call}
}

// add appends a request that has the terms t and names so many keys. req is nil for a query.
func (w *writer) add(key string, serial int64, req *store.Request, keys int, t terms) {
	t = t.number("keys", int64(keys))
	t = t.flag("sharded", w.Sharded)
	text := t.json()
	hasPosition := req != nil && req.Place.Position != 0

	// Requests with the same terms are of the same kind, so the first of a section speaks for all.
	if !w.fitsSection(text, hasPosition) {
		w.endSection()
		w.beginSection(w.kind(req, keys), text)
	}
	w.count++
	w.call.Args[w.sectionAt+countArg] = strconv.Itoa(w.count)
	if hasPosition {
		w.positions = append(w.positions, req.Place.Position)
	}
	w.call.Args = append(w.call.Args, store.Owner(w.Process, serial))
	w.addKeys(key, keys)
}

// fitsSection reports whether a request whose terms are text can join the latest section.
func (w *writer) fitsSection(text []byte, hasPosition bool) bool {
	if w.count == 0 {
		return false
	}
	sameTerms := w.call.Args[w.sectionAt+termsArg] == string(text)
	sectionHasPositions := len(w.positions) > 0
	return sameTerms && hasPosition == sectionHasPositions
}

// beginSection appends a section that has no request yet. add fills in its count.
func (w *writer) beginSection(kind string, text []byte) {
	w.sectionAt = len(w.call.Args)
	w.count = 0
	header := [...]string{kindArg: kind, countArg: "", termsArg: string(text)}
	w.call.Args = append(w.call.Args, header[:]...)
}

// addKeys appends so many of a lock's keys, in the order that keysOf gives.
func (w *writer) addKeys(lock string, keys int) {
	call := w.call
	call.Keys = append(call.Keys, lock)
	if keys > 1 {
		call.Keys = append(call.Keys, scripts.QueueKey(lock))
	}
	if keys > 2 {
		call.Keys = append(call.Keys, scripts.CounterKey(lock))
	}
}

// endSection adds the latest section's positions to its terms, if it has any.
func (w *writer) endSection() {
	if len(w.positions) == 0 {
		return
	}
	at := w.sectionAt + termsArg
	reopened := strings.TrimSuffix(w.call.Args[at], "}")
	var buffer [256]byte
	t := append(terms(buffer[:0]), reopened...)
	t = t.list("positions", w.positions)
	w.call.Args[at] = string(t.json())
	w.positions = w.positions[:0]
}

// ofRequest appends the terms of req. The Lua file of each operation says what its terms mean.
func (t terms) ofRequest(req *store.Request) terms {
	t = t.text("op", req.Op.String())
	followsGrant := req.Keep.Any() || req.StandIn.Owner != "" || req.Yields
	if followsGrant {
		t = t.number("since", req.Since)
	}
	t = t.duration("keep", req.Keep.TTL)
	t = t.duration("ttl", req.Want.TTL)

	// A reader has 0 permits. That 0 is written, since it is what tells a share from a whole lock.
	if req.Keep.Shared {
		t = t.number("keep_permits", int64(req.Keep.Permits))
	}
	if req.Want.Shared {
		t = t.number("permits", int64(req.Want.Permits))
		t = t.nonZero("least", int64(req.Want.Least))
		t = t.nonZero("limit", int64(req.Want.Limit))
	}

	t = t.nonZero("tokens", req.Want.Tokens)
	t = t.flag("resume", req.Want.Resume)
	t = t.flag("yields", req.Yields)
	t = t.duration("patience", req.Place.Patience)
	t = t.flag("heir", req.Place.Heir)
	t = t.text("stand_in", req.StandIn.Owner)
	t = t.duration("stand_in_ttl", req.StandIn.TTL)
	t = t.text("note", req.Note)
	t = t.duration("head_start", req.HeadStart)
	t = t.nonZero("token", req.Token)
	t = t.flag("held", req.Valid > 0)
	t = t.flag("alert", req.Alert)
	t = t.flag("deaf", req.Deaf)
	return t
}

// millis returns d in milliseconds. It rounds up, since a key must not expire before its holder expects it to.
func millis(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }
