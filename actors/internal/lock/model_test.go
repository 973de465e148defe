package lock

import (
	"cmp"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// A model is the scripts again, for one key on one server, on a clock that the
// test sets. TestModelAgreesWithTheScripts holds it to the real ones.
type model struct {
	now        *time.Duration
	stakes     []modelStake // one that is exclusive, or any that are shared, oldest first
	queue      []modelPlace // by position
	alertAsked bool
	counter    int64
	joined     int64 // the latest position that was given. A real script takes longer than a microsecond.
	publish    func(message)
}

type modelStake struct {
	process       string // or the owner, for a stand-in or a foreign lock
	since, serial int64  // 0 for a stand-in, a foreign lock or a broken stake
	broken        bool
	shared        bool
	permits       int
	expiry        time.Duration
	note          string
}

type modelPlace struct {
	process  string
	position int64
	death    time.Duration
	heir     int64
}

// A message is a wake or a notice to a process, or with no process a release on Redisson's channel.
type message struct {
	process   string
	notice    bool
	inherited int64
}

const foreignProcess = "0b8f3c1e-52a7-4d09-9c64-7e1f2a3b4c5d:1" // as Redisson names an owner

// silentProcess is a client such as redsync, which announces no release. Its owner is a field in no known form.
const silentProcess = "another library"

const leeway = time.Second // as in basics.lua

func (m *model) micros() int64 { return 1e15 + m.now.Microseconds() }

func (m *model) live() []modelStake {
	for i := len(m.stakes) - 1; i >= 0; i-- {
		if *m.now > m.stakes[i].expiry {
			m.stakes = slices.Delete(m.stakes, i, i+1)
		}
	}
	return m.stakes
}

func (m *model) stakeOf(process string) *modelStake {
	for i := range m.live() {
		if m.stakes[i].process == process {
			return &m.stakes[i]
		}
	}
	return nil
}

func (m *model) free() bool      { return len(m.live()) == 0 }
func (m *model) exclusive() bool { return !m.free() && !m.stakes[0].shared }

func (m *model) ttl() (ttl time.Duration) {
	for _, s := range m.live() {
		ttl = max(ttl, s.expiry-*m.now)
	}
	return ttl
}

func (m *model) do(process string, req *store.Request) store.Reply {
	ours := m.stakeOf(process)
	broken := ours != nil && ours.broken
	reply := m.run(process, req)
	switch req.Op {
	case store.Acquire:
		reply.Broken = broken && !req.Want.Resume
	case store.Renew, store.Release, store.Transfer:
		reply.Broken = broken && reply.Outcome == store.Lost
	}
	return reply
}

func (m *model) run(process string, req *store.Request) store.Reply {
	outcome := func(done bool) store.Reply {
		if done {
			return store.Reply{Outcome: store.Done}
		}
		return store.Reply{Outcome: store.Lost}
	}
	switch ours := m.stakeOf(process); req.Op {
	case store.Acquire:
		return m.acquire(process, req)
	case store.Renew:
		overlong := ours != nil && !ours.shared && ours.serial == req.Serial && m.ttl() > req.Keep.TTL+leeway
		reply := outcome(m.keep(process, req))
		reply.Overlong = overlong && reply.Outcome == store.Done
		if req.Alert && reply.Outcome == store.Done {
			head, _ := m.head()
			reply.Wanted = head != nil && head.process != process
			m.alertAsked = m.alertAsked || !reply.Wanted
		}
		return reply
	case store.Restore:
		if req.StandIn.Owner != "" {
			return outcome(m.restoreBar(req))
		}
		return outcome(m.keep(process, req) || m.restore(process, req))
	case store.Check:
		return outcome(ours != nil && !ours.broken)
	case store.Fence:
		held := ours != nil && ours.serial == req.Serial
		if held {
			m.counter = max(m.counter, req.Token)
		}
		return outcome(held)
	default:
		return outcome(m.release(process, req))
	}
}

// write gives process a stake. Under the serial that it has, it lowers nothing.
func (m *model) write(process string, req *store.Request, stake store.Stake) {
	s := modelStake{process, req.Serial, req.Serial, false, stake.Shared, stake.Permits, *m.now + stake.TTL, req.Note}
	if req.Keep.Shared {
		s.since = req.Since
	}
	if old := m.stakeOf(process); old != nil && old.serial == req.Serial {
		s.permits, s.expiry = max(s.permits, old.permits), max(s.expiry, old.expiry)
		if !s.shared {
			s.note = old.note
		}
	}
	m.drop(process)
	m.stakes = append(m.stakes, s)
	slices.SortStableFunc(m.stakes, func(a, b modelStake) int { return cmp.Compare(a.since, b.since) })
}

func (m *model) drop(process string) {
	m.stakes = slices.DeleteFunc(m.stakes, func(s modelStake) bool { return s.process == process })
}

// giveUp reports whether the key may now go to an heir.
func (m *model) giveUp(process string, quietly bool) (vacant bool) {
	m.drop(process)
	if vacant = m.free() && !quietly; vacant {
		m.publish(message{})
	}
	return vacant
}

func (m *model) keep(process string, req *store.Request) bool {
	ours := m.stakeOf(process)
	kept := ours != nil && ours.shared == req.Keep.Shared && ours.serial >= req.Since && ours.serial <= req.Serial &&
		(!ours.shared || (ours.since == req.Since && ours.permits >= req.Keep.Permits))
	if kept {
		m.write(process, req, req.Keep)
	}
	return kept
}

func (m *model) restore(process string, req *store.Request) bool {
	if ours := m.stakeOf(process); ours != nil && !ours.broken && ours.serial < req.Since {
		m.drop(process)
	}
	room := m.free() || (req.Keep.Shared && !m.exclusive() && m.stakeOf(process) == nil)
	if room {
		m.write(process, req, req.Keep)
	}
	return room
}

func (m *model) restoreBar(req *store.Request) bool {
	if m.free() {
		m.stakes = []modelStake{{process: req.StandIn.Owner, expiry: *m.now + req.StandIn.TTL, note: req.Note}}
	}
	return m.stakeOf(req.StandIn.Owner) != nil
}

func (m *model) acquire(process string, req *store.Request) store.Reply {
	var had modelStake
	if ours := m.stakeOf(process); ours != nil {
		had = *ours
	}
	reply := store.Reply{Outcome: store.Refused, Found: had.serial != 0}
	gave, vacant := false, false
	switch {
	case had.serial > req.Serial:
		return store.Reply{Outcome: store.Refused}
	case had.serial == req.Serial && (!req.Keep.Any() || had.permits > req.Keep.Permits):
		return m.grant(process, req, true, had.permits)
	case req.Want.Resume && m.stakeOf(req.StandIn.Owner) == nil, req.Keep.Any() && !m.keep(process, req):
		return store.Reply{Outcome: store.Lost}
	case req.Want.Resume:
		m.leaveWithGrant(process, req)
		m.drop(req.StandIn.Owner)
		return m.grant(process, req, false, 0)
	case req.Keep.Any():
		gave = m.stakeOf(process).permits < had.permits
	case reply.Found || had.broken:
		gave, vacant = true, m.giveUp(process, false)
	}

	permits, fits, wait := m.room(process, req.Want)
	var head *modelPlace
	pruned := false
	if !m.exclusive() || m.stakeOf(foreignProcess) != nil || m.stakeOf(silentProcess) != nil || req.Yields {
		head, pruned = m.head()
	}
	first := head == nil || head.process == process || (req.Place.Position > 0 && req.Place.Position < head.position)
	switch {
	case first && m.stakeOf(foreignProcess) != nil:
		reply.Outcome = store.Foreign
	case first && m.stakeOf(silentProcess) != nil:
		reply.Outcome = store.Unannounced
	case fits && first:
		m.leaveWithGrant(process, req)
		return m.grant(process, req, reply.Found, m.fairPart(req, permits))
	case fits:
		wait = head.death - *m.now
	}
	if req.Deaf && !m.exclusive() {
		reply.First = cmp.Or(head, &modelPlace{process: process}).process
	}
	if !first && (gave || pruned || req.Yields) {
		m.passOn(*head, vacant)
	}
	if !fits {
		reply.Holder.Owner = m.live()[0].owner()
	}
	reply.Wait, reply.Position = wait+time.Millisecond, req.Place.Position
	if req.Place.Patience > 0 {
		reply.Position = m.join(process, req)
	}
	for _, place := range m.queue {
		if req.Deaf && place.position < reply.Position {
			reply.Ahead++
		}
	}
	return reply
}

func (m *model) room(process string, want store.Want) (permits int, fits bool, wait time.Duration) {
	if wait = m.ttl(); !m.free() && (m.exclusive() || !want.Shared) {
		return 0, false, wait
	}
	permits, left := want.Permits, want.Limit
	for _, s := range m.stakes {
		if s.process != process {
			left, wait = left-s.permits, min(wait, s.expiry-*m.now)
		}
	}
	if want.Limit > 0 {
		permits = min(permits, left)
	}
	return permits, permits >= want.Least, wait
}

func (m *model) fairPart(req *store.Request, permits int) int {
	if req.Want.Limit == 0 {
		return permits
	}
	free, rivals := req.Want.Limit, m.waiting()
	for _, s := range m.live() {
		free -= s.permits
	}
	return max(req.Want.Least, min(permits, req.Keep.Permits+(free+rivals)/(rivals+1)))
}

func (m *model) leaveWithGrant(process string, req *store.Request) {
	m.leave(process)
	m.alertAsked = m.alertAsked && !m.free()
	if next, _ := m.head(); next != nil && (req.Want.Shared || *m.now+req.Want.TTL < next.death) {
		m.publish(message{process: next.process})
	}
}

func (m *model) grant(process string, req *store.Request, found bool, permits int) store.Reply {
	reply := store.Reply{Outcome: store.Done, Found: found, Permits: permits}
	if req.Want.Tokens > 0 {
		reply.FirstToken = m.micros()
		if m.counter != 0 {
			reply.FirstToken = max(m.counter+1, m.micros()-req.Want.Tokens+1)
		}
		reply.LastToken = max(reply.FirstToken, m.micros())
		m.counter = reply.LastToken
	}
	m.write(process, req, store.Stake{TTL: req.Want.TTL, Shared: req.Want.Shared, Permits: permits})
	return reply
}

func (m *model) release(process string, req *store.Request) (found bool) {
	changed, vacant := false, false
	switch ours := m.stakeOf(process); {
	case req.Keep.Any():
		if found = m.keep(process, req); !found {
			return false
		}
	case req.StandIn.Owner != "" && m.stakeOf(req.StandIn.Owner) != nil:
		found, vacant = true, req.StandIn.TTL == 0 && m.giveUp(req.StandIn.Owner, false)
	case ours != nil && ours.serial <= req.Serial:
		hasStandIn := req.StandIn.TTL > 0 && !ours.shared && ours.serial >= req.Since
		changed, found, vacant = true, hasStandIn || (req.StandIn.TTL == 0 && !ours.broken), m.giveUp(process, req.Place.Patience > 0) && !hasStandIn
		if hasStandIn {
			m.stakes = []modelStake{{process: req.StandIn.Owner, expiry: *m.now + req.StandIn.TTL, note: req.Note}}
		}
	}

	before := ""
	if !m.free() && !found && !changed {
		if head, _ := m.head(); head != nil {
			before = head.process
		}
	}
	if req.Place.Patience > 0 {
		m.join(process, req)
	} else {
		m.leave(process)
		m.alertAsked = m.alertAsked && !m.free()
	}
	if head, _ := m.head(); head != nil && head.process != process && head.process != before {
		m.passOn(*head, vacant)
	}
	return found
}

func (m *model) passOn(head modelPlace, vacant bool) {
	if !vacant || head.heir == 0 {
		m.publish(message{process: head.process})
		return
	}
	m.stakes = []modelStake{{process: head.process, since: head.heir, serial: head.heir, expiry: head.death}}
	m.leave(head.process)
	m.alertAsked = false
	m.publish(message{process: head.process, inherited: head.heir})
}

// remove breaks the stake that was seen, if it is still there, and with all the others
// too. It returns them as they were.
func (m *model) remove(seen modelStake, all bool, grace time.Duration) (removed []modelStake) {
	if s := m.stakeOf(seen.process); s == nil || s.since != seen.since {
		return nil
	}
	for i, s := range m.stakes {
		if all || s.process == seen.process {
			removed = append(removed, s)
			m.stakes[i].since, m.stakes[i].serial, m.stakes[i].broken = 0, 0, true
			m.stakes[i].expiry = min(s.expiry, *m.now+grace)
		}
	}
	slices.SortFunc(m.stakes, func(a, b modelStake) int {
		return cmp.Or(cmp.Compare(a.since, b.since), cmp.Compare(a.process, b.process))
	})
	for _, s := range removed {
		if s.serial != 0 || s.broken {
			m.publish(message{process: s.process, notice: true})
		} else { // nobody can be told
			m.stakes, m.alertAsked = nil, false
		}
	}
	m.publish(message{})
	if head, _ := m.head(); head != nil {
		m.publish(message{process: head.process})
	}
	return removed
}

func (m *model) head() (head *modelPlace, pruned bool) {
	for ; len(m.queue) > 0; m.queue, pruned = m.queue[1:], true {
		if first := m.queue[0]; first.death > *m.now {
			return &first, pruned
		}
	}
	return nil, false
}

// cutPlaces is for a process whose own place shows that the clock has stepped back.
func (m *model) cutPlaces(process string, death time.Duration) {
	for i, w := range m.queue {
		if w.death <= death {
			continue
		}
		m.queue[i].death = death
		m.queue[i].heir = 0
		if w.process != process {
			m.publish(message{process: w.process})
		}
	}
}

func (m *model) join(process string, req *store.Request) int64 {
	death := *m.now + req.Place.Patience
	outlasts := func(w modelPlace) bool { return w.process == process && w.death > death+leeway }
	if req.Place.Position != 0 && slices.ContainsFunc(m.queue, outlasts) {
		m.cutPlaces(process, death)
	}
	place, back := modelPlace{process, req.Place.Position, death, 0}, max(m.micros(), m.joined+1)
	for _, w := range m.queue {
		back = max(back, w.position+1)
	}
	if place.position == 0 {
		m.joined = back
	}
	tells := m.alertAsked && (place.position != 0 || len(m.queue) == 0)
	if place.position = cmp.Or(place.position, back); req.Place.Heir {
		place.heir = req.Serial
	}
	m.leave(process)
	m.queue = append(m.queue, place)
	slices.SortFunc(m.queue, func(a, b modelPlace) int {
		return cmp.Or(cmp.Compare(a.position, b.position), cmp.Compare(a.process, b.process))
	})
	for _, s := range m.live() {
		if tells && (s.serial != 0 || s.broken) {
			m.publish(message{process: s.process, notice: true})
		}
	}
	m.alertAsked = m.alertAsked && !tells
	return place.position
}

func (m *model) leave(process string) {
	m.queue = slices.DeleteFunc(m.queue, func(w modelPlace) bool { return w.process == process })
}

func (m *model) waiting() (n int) {
	for _, w := range m.queue {
		if w.death > *m.now {
			n++
		}
	}
	return n
}
