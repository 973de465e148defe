package actors

import (
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// A tenure is what Redis has granted to the process, and the claims that have it
// now. An exclusive lock is the case of one holder at a time.
type tenure struct {
	since   int64 // the serial of its first grant
	began   instant
	holders list
	lease   lease
	note    string // that the key has

	shared        bool
	permits, used int // the rest may be handed off, until a request gives them up
	limit         int // within which Redis found room for the permits

	nextToken, lastToken int64
	turn                 time.Duration
	turnEnd              instant

	// The earliest that any holder needs. After one has left, they may be early.
	firstExpiry, renewAt, checkInAt instant

	extensions []*extension
	watchers   int // holders that wait to hear that they are wanted
}

func newTenure(now instant, since int64, shared bool) *tenure {
	return &tenure{
		since: since, began: now, shared: shared, lease: lease{revisitAt: never},
		firstExpiry: never, renewAt: never, checkInAt: never,
	}
}

// A grant is what a tenure takes from an Acquire, or from a handover.
type grant struct {
	store.Reply
	made, sent instant
	ttl        time.Duration
	limit      int
	note       string
	inherited  bool
}

// receive starts a turn. That never runs past a third of the key's time, so that
// nobody is handed a lease in doubt.
func (t *tenure) receive(now instant, g grant, turn time.Duration) {
	t.renewed(now, g.made, g.sent, g.ttl, true)
	from := g.sent
	if g.inherited {
		from = now
	}
	t.lease.grant(now.sub(from), g.inherited)
	t.turnEnd = min(now.add(turn), from.add(t.lease.expiry.sub(from)/3))
	t.turn = t.turnEnd.sub(now)

	t.permits, t.note = g.Permits, g.note
	t.nextToken, t.lastToken = g.FirstToken, g.LastToken
	if g.limit > 0 {
		t.limit = g.limit
	}
}

func (t *tenure) endTurn() { t.turnEnd = longAgo }

// fits reports whether c could hold the lock now, with no more from Redis.
func (t *tenure) fits(now instant, c *Claim) bool {
	room := !t.shared && t.holders.len == 0 && (!c.Fenced || (t.nextToken > 0 && t.nextToken <= t.lastToken))
	if c.Shared {
		room = t.shared && t.used+c.Weight <= t.permits && (c.Weight == 0 || c.Limit >= t.limit)
	}
	return room && t.lease.serves(now, &c.Request)
}

// admit begins c's hold on the key as it is. If that is not quite what c asked
// for, and c is still there after a turn, it checks in.
func (t *tenure) admit(now instant, c *Claim, cfg *Config) {
	if t.holders.len == 0 {
		t.firstExpiry, t.renewAt, t.checkInAt = never, never, never
	}
	t.holders.insert(c, nil)
	t.used += c.Weight
	c.since, c.expiry = now, min(t.lease.expiry, now.add(c.Lease))
	c.begin(min(t.lease.deadline, now.add(validFor(c.Lease))))
	if c.Fenced {
		c.token = t.nextToken
		t.nextToken++
	}
	if c.MinHold > 0 {
		c.minUntil = now.add(c.MinHold)
		t.endTurn()
	}

	renewAt := c.renewalDue(t.lease.confirmed)
	if t.lease.inherited && c.renewed() {
		renewAt = now.add(min(t.turn, c.Lease/3))
	}
	t.firstExpiry, t.renewAt = min(t.firstExpiry, c.expiry), min(t.renewAt, renewAt)
	if t.lease.meant.sub(now) > c.mostTTL(cfg) {
		t.checkInAt = now
	} else if t.lease.meant > c.needs() || c.Note != t.note {
		t.checkInAt = min(t.checkInAt, now.add(t.turn))
	}
}

// dismiss ends c's part in the tenure.
func (t *tenure) dismiss(now instant, c *Claim, why error) {
	t.holders.remove(c)
	t.used -= c.Weight
	if c.wanted != nil {
		c.wanted = nil
		t.watchers--
	}
	if len(t.extensions) > 0 {
		t.answerExtensions(func(x *extension) (bool, error) { return x.claim == c, why })
	}
	if t.holders.len > 0 { // the key may have been this long for c alone
		t.checkInAt = min(t.checkInAt, now.add(maxTurn))
	}
}

// abandon forgets the holders without ending their holds.
func (t *tenure) abandon(err error) {
	for c := range t.holders.all {
		t.dismiss(longAgo, c, err)
		c.phase = lost
	}
}

// start ends c's Propped.
func (t *tenure) start(now instant, c *Claim) {
	c.started = true
	if c.MinHold > 0 {
		c.minUntil = now.add(c.MinHold)
	}
	if c.minUntil > t.lease.expiry { // it must stand even if the process dies now
		t.lease.doubt()
	}
}

// schedule works out afresh what the holders need next.
func (t *tenure) schedule() {
	t.firstExpiry, t.renewAt = never, never
	for c := range t.holders.all {
		t.firstExpiry, t.renewAt = min(t.firstExpiry, c.expiry), min(t.renewAt, c.renewalDue(t.lease.confirmed))
	}
}

// expired follows the removal of holders whose leases ran out.
func (t *tenure) expired() {
	t.firstExpiry = never
	for c := range t.holders.all {
		t.firstExpiry = min(t.firstExpiry, c.expiry)
	}
}

// differs reports whether the key is longer than its holders need, or has another's note.
func (t *tenure) differs() bool {
	needed := longAgo
	for c := range t.holders.all {
		needed = max(needed, c.needs())
	}
	return t.lease.meant > needed || t.holders.head.Note != t.note
}

// checkIn has the key renewed, if a hold has outlasted its turn and the key is not its own.
func (t *tenure) checkIn(now instant) {
	if now >= t.checkInAt {
		if t.checkInAt = never; t.differs() {
			t.lease.doubt()
		}
	}
}

// renewalDue returns when the key must next be written.
func (t *tenure) renewalDue() instant { return min(t.renewAt, t.lease.due()) }

func (t *tenure) anyValid(now instant) bool {
	for c := range t.holders.all {
		if c.check(now) == nil {
			return true
		}
	}
	return false
}

// keep returns what a request must keep. Its TTL is all that any holder counts
// on, since the request may be the one that puts the key back on a server.
//
// If it replaces what Redis has, that counts as done from now, whatever the
// reply: a request that seems to have failed may have run.
func (t *tenure) keep(now instant, replaces bool) store.Stake {
	until := longAgo
	for c := range t.holders.all {
		if until = max(until, c.needs()); c.renewed() && c.check(now) == nil {
			until = max(until, now.add(c.Lease))
		}
	}
	for _, x := range t.extensions {
		until, x.sent = max(until, x.expiry), true
	}
	if replaces {
		t.lease.lower(now, until.sub(now))
		t.permits = t.used
	}
	return store.Stake{TTL: until.sub(now), Shared: t.shared, Permits: t.used}
}

// renewed gives the holders what Redis has confirmed.
func (t *tenure) renewed(now, made, sent instant, ttl time.Duration, replaced bool) {
	if replaced {
		t.lease.replace(made, sent, ttl)
	} else {
		t.lease.confirm(made, sent, ttl)
	}
	for c := range t.holders.all {
		if c.renewed() {
			c.stretch(now, &t.lease, sent.add(validFor(c.Lease)), sent.add(c.Lease))
		}
	}
	t.answerExtensions(func(x *extension) (bool, error) { return t.serve(now, x) })
	t.schedule()
}

func (t *tenure) noted(note string) { t.note = note }

func (t *tenure) watch(c *Claim, wanted chan struct{}) {
	c.wanted = wanted
	if t.watchers++; t.watchers == 1 { // for any others, Redis has been asked
		t.lease.doubt()
	}
}

func (t *tenure) tellWanted() {
	for c := range t.holders.all {
		if c.wanted != nil {
			close(c.wanted)
			c.wanted = nil
		}
	}
	t.watchers = 0
}
