package actors

import (
	"cmp"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// A model is the scripts again, for one key, on a clock that the test sets.
// TestModelAgreesWithTheScripts holds it to the real ones.
type model struct {
	now     time.Duration
	key     modelKey
	queue   []modelWaiter // by ticket
	counter int64
	publish func(process string) // to its own channel, or for "" to Redisson's
}

type modelKey struct {
	process string // "" if absent
	serial  int64  // 0 for a minimum hold, and for a foreign holder
	expiry  time.Duration
}

type modelWaiter struct {
	process string
	ticket  int64
	death   time.Duration
}

const foreignProcess = "redisson"

func (m *model) micros() int64 { return 1e15 + m.now.Microseconds() }

func (m *model) holder() modelKey {
	if m.now > m.key.expiry {
		m.key = modelKey{}
	}
	return m.key
}

func (m *model) ours(process string) (serial int64, ok bool) {
	key := m.holder()
	return key.serial, key.process == process && key.serial != 0
}

func (m *model) do(process string, req store.Request) store.Reply {
	switch req.Op {
	case store.Acquire:
		return m.acquire(process, req)
	case store.Renew:
		if serial, ok := m.ours(process); !ok || serial != req.Serial {
			return store.Reply{}
		}
		m.key.expiry = max(m.key.expiry, m.now+req.TTL)
		return store.Reply{Held: true, Found: true}
	default:
		return m.release(process, req)
	}
}

func (m *model) acquire(process string, req store.Request) (reply store.Reply) {
	serial, ours := m.ours(process)
	switch {
	case ours && serial == req.Serial:
		return m.grant(process, req, true)
	case ours && serial > req.Serial:
		return store.Reply{}
	case ours:
		m.free()
		reply.Found = true
	}

	head, pruned := m.head()
	first := head.process == "" || head.process == process || (req.Ticket > 0 && req.Ticket < head.ticket)
	switch {
	case m.key.process != "":
		reply.Wait, reply.Foreign = m.key.expiry-m.now, first && m.key.process == foreignProcess
	case first:
		m.leave(process)
		if next, _ := m.head(); next.process != "" && m.now+req.TTL < next.death {
			m.publish(next.process)
		}
		return m.grant(process, req, reply.Found)
	default:
		reply.Wait = head.death - m.now
	}
	if !first && (reply.Found || pruned) {
		m.publish(head.process)
	}
	reply.Wait, reply.Ticket = reply.Wait+time.Millisecond, req.Ticket
	if req.Patience > 0 {
		reply.Ticket = m.join(process, req)
	}
	return reply
}

func (m *model) grant(process string, req store.Request, found bool) store.Reply {
	reply := store.Reply{Held: true, Found: found}
	if req.Tokens > 0 {
		reply.FirstToken = m.micros()
		if m.counter != 0 {
			reply.FirstToken = max(m.counter+1, m.micros()-req.Tokens+1)
		}
		reply.LastToken = max(reply.FirstToken, m.micros())
		m.counter = reply.LastToken
	}
	m.key = modelKey{process, req.Serial, max(m.key.expiry, m.now+req.TTL)}
	return reply
}

func (m *model) release(process string, req store.Request) store.Reply {
	serial, ours := m.ours(process)
	found := ours && serial <= req.Serial
	var before modelWaiter
	switch {
	case found:
		m.key = modelKey{}
		if req.TTL > 0 {
			m.key = modelKey{process: process, expiry: m.now + req.TTL}
		}
		if req.Patience == 0 {
			m.publish("")
		}
	case m.key.process != "":
		before, _ = m.head()
	}
	if req.Patience > 0 {
		m.join(process, req)
	} else {
		m.leave(process)
	}
	if head, _ := m.head(); head.process != "" && head.process != process && head.process != before.process {
		m.publish(head.process)
	}
	return store.Reply{Found: found}
}

// force removes the holder that was seen, if it is still there.
func (m *model) force(seen modelKey) bool {
	if key := m.holder(); key.process == "" || key.process != seen.process || key.serial != seen.serial {
		return false
	}
	m.free()
	if head, _ := m.head(); head.process != "" {
		m.publish(head.process)
	}
	return true
}

func (m *model) free() {
	m.key = modelKey{}
	m.publish("")
}

func (m *model) head() (head modelWaiter, pruned bool) {
	for ; len(m.queue) > 0; m.queue, pruned = m.queue[1:], true {
		if m.queue[0].death > m.now {
			return m.queue[0], pruned
		}
	}
	return modelWaiter{}, false
}

func (m *model) join(process string, req store.Request) int64 {
	ticket, back := req.Ticket, m.micros()
	for _, w := range m.queue {
		if w.process == process {
			ticket = cmp.Or(ticket, w.ticket)
		}
		back = max(back, w.ticket+1)
	}
	ticket = cmp.Or(ticket, back)
	m.leave(process)
	m.queue = append(m.queue, modelWaiter{process, ticket, m.now + req.Patience})
	slices.SortFunc(m.queue, func(a, b modelWaiter) int {
		return cmp.Or(cmp.Compare(a.ticket, b.ticket), cmp.Compare(a.process, b.process))
	})
	return ticket
}

func (m *model) leave(process string) {
	m.queue = slices.DeleteFunc(m.queue, func(w modelWaiter) bool { return w.process == process })
}

func (m *model) waiting() (n int) {
	for _, w := range m.queue {
		if w.death > m.now {
			n++
		}
	}
	return n
}
