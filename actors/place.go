package actors

import (
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// linger is how long listening outlives the last waiter. A goroutine that locks
// in a loop is back well within it, and saves the attempt that follows a subscription.
const linger = 100 * time.Millisecond

// A standing is what is known of the lock since its queue was last empty.
type standing uint8

const (
	unasked standing = iota
	served           // the waiters were behind holders in this process
	refused          // by Redis
)

// A place is the process's wait in Redis, on behalf of its whole queue.
type place struct {
	standing standing
	holder   store.Holder // as the latest refusal had it
	position int64
	mode     mode    // that was refused
	askAt    instant // the next recheck
	heir     heir

	// Since the latest Acquire was made, whose reply may thus be stale.
	woken, noticed bool

	listening [2]bool // by store.Channel
	quietAt   instant // when to stop, or longAgo while there are waiters
}

// An heir is a place for which a release may write the key. The key then lasts
// as long as the place would have.
//
// Only the latest request of any kind can have one. Otherwise:
//  1. The key is written for W, and the message is slow.
//  2. W's waiter gives up, and W's release passes the key to X.
//  3. W has a new caller.
//  4. The message arrives, and W holds beside X.
type heir struct {
	serial   int64 // of the Acquire, or 0
	patience time.Duration
	sent     instant // set once the Acquire is known to have been refused
	handed   bool    // the message has come
}

// asking is told of each Acquire that is made.
func (p *place) asking(req *store.Request, serial int64) {
	p.askAt, p.woken, p.noticed, p.heir = longAgo, false, false, heir{}
	if req.Place.Heir {
		p.heir = heir{serial: serial, patience: req.Place.Patience, sent: never}
	}
}

// disinherit is told of any other call, and of an Acquire that failed.
func (p *place) disinherit() { p.heir = heir{} }

func (p *place) wake(handed int64) {
	p.woken, p.askAt = true, longAgo
	p.heir.handed = p.heir.handed || (handed != 0 && handed == p.heir.serial)
}

func (p *place) notice() { p.noticed = true }

// takeHandover returns, once, the place for which the key has been written.
func (p *place) takeHandover() (h heir, ok bool) {
	if !p.heir.handed || p.heir.sent == never {
		return heir{}, false
	}
	h, p.heir = p.heir, heir{}
	return h, true
}

// refuse notes a refusal. A waiter asks again at askAt, unless it has been woken meanwhile.
func (p *place) refuse(e replied, askAt instant) {
	p.standing, p.holder = refused, e.reply.Holder
	if e.call.Place.Patience == 0 {
		return // a try: any waiter behind it asks next, and joins the queue
	}
	p.position, p.mode, p.heir.sent = e.reply.Position, e.call.asker.mode(), e.sent
	if !p.woken {
		p.askAt = askAt
	}
}

// spend is told of a grant. Whatever becomes of that, the process goes to the
// back, or one that could use none of its grants would keep all others out.
func (p *place) spend() {
	p.standing, p.holder, p.position, p.askAt, p.heir = unasked, store.Holder{}, 0, longAgo, heir{}
}

// left is told of a Release. It has dropped the place, so any waiters rejoin with their position.
func (p *place) left() { p.askAt = longAgo }

func (p *place) serve() { p.standing = max(p.standing, served) }

// due returns when to ask for head. A refusal says nothing of another mode.
func (p *place) due(head *Claim) instant {
	if head.Try || head.Resumes != nil || head.mode() != p.mode {
		return longAgo
	}
	return p.askAt
}

func (p *place) listens(channel store.Channel) bool { return p.listening[channel] }

func (p *place) listen(h host, channel store.Channel, on bool) {
	if p.listening[channel] != on {
		p.listening[channel] = on
		h.listen(channel, on)
	}
}

func (p *place) stopListening(h host) {
	p.listen(h, store.Own, false)
	p.listen(h, store.Redisson, false)
	p.quietAt = longAgo
}

// occupy is told while someone waits, and vacate while nobody does.
func (p *place) occupy() { p.quietAt = longAgo }

func (p *place) vacate(now instant, h host, closed bool) {
	p.spend()
	p.woken = false
	p.listen(h, store.Redisson, false)
	if closed || now >= p.quietDue() {
		p.stopListening(h)
	} else if p.listening[store.Own] && p.quietAt == longAgo {
		p.quietAt = now.add(linger)
	}
}

func (p *place) quietDue() instant {
	if p.quietAt == longAgo {
		return never
	}
	return p.quietAt
}
