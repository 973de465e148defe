package actors

import (
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/actorlock/actorlock/actors/internal/lock"
)

// inlineBudget is how many messages of others a sender may be kept for.
const inlineBudget = 8

// A mailbox runs an idle actor on the goroutine of whoever sends to it.
//
// A handoff then costs one goroutine switch, from holder to holder, where
// protoactor's default would take three. Its synchronized dispatcher does the
// same, but keeps the sender for as long as others go on sending, which would
// break a caller's wait budget. Here a backlog moves to a goroutine of its own.
//
// protoactor's messages are untyped, hence any.
type mailbox struct {
	invoker actor.MessageInvoker

	state atomic.Int32 // so that a message to an idle actor takes no mutex

	mu      sync.Mutex
	backlog []any
}

const (
	idle int32 = iota
	running
	backlogged // running, with more to come
)

func (m *mailbox) PostUserMessage(message any) {
	if m.state.CompareAndSwap(idle, running) {
		m.invoke(message)
	} else if !m.enqueue(message) {
		return
	}
	for budget := inlineBudget; ; {
		batch := m.take()
		if len(batch) == 0 {
			return
		}
		if budget -= len(batch); budget < 0 {
			go m.drain(batch)
			return
		}
		m.invoke(batch...)
	}
}

// PostSystemMessage needs no lane of its own: the only ones are Started, which
// comes first, and Stop, which comes last.
func (m *mailbox) PostSystemMessage(message any) { m.PostUserMessage(message) }

func (m *mailbox) drain(batch []any) {
	for ; len(batch) > 0; batch = m.take() {
		m.invoke(batch...)
	}
}

// take returns the backlog. If that is empty, the caller no longer runs the actor.
func (m *mailbox) take() []any {
	if m.state.CompareAndSwap(running, idle) {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	batch := m.backlog
	m.backlog = nil
	m.state.Store(running)
	return batch
}

// enqueue reports whether the actor had just gone idle, so that the caller must run it.
func (m *mailbox) enqueue(message any) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.backlog = append(m.backlog, message)
	return m.state.Swap(backlogged) == idle
}

func (m *mailbox) invoke(messages ...any) {
	for _, message := range messages {
		if _, ok := message.(lock.Event); ok {
			m.invoker.InvokeUserMessage(message)
		} else {
			m.invoker.InvokeSystemMessage(message)
		}
	}
}

func (m *mailbox) RegisterHandlers(invoker actor.MessageInvoker, _ actor.Dispatcher) {
	m.invoker = invoker
}

func (m *mailbox) Start() {}

func (m *mailbox) UserMessageCount() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.backlog)
}
