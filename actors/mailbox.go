package actors

import (
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/actorlock/actorlock/actors/internal/lock"
)

// senderBudget is how many messages of others a sender may be kept for.
const senderBudget = 8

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

	mu      sync.Mutex
	running bool
	backlog []any
}

func (m *mailbox) PostUserMessage(message any) {
	m.mu.Lock()
	if m.running {
		m.backlog = append(m.backlog, message)
		m.mu.Unlock()
		return
	}
	m.running = true
	m.mu.Unlock()

	m.invoke(message)
	for budget := senderBudget; ; {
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
	m.mu.Lock()
	defer m.mu.Unlock()
	batch := m.backlog
	m.backlog, m.running = nil, len(batch) > 0
	return batch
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
