package actors

import (
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/actorlock/actorlock/actors/internal/lock"
)

// inlineBudget is how many messages from the backlog a sending goroutine handles, at most,
// before it gets on with its own work.
const inlineBudget = 8

// A mailbox runs an idle actor on the goroutine of whoever sends to it.
//
// A handoff then costs one goroutine switch, from holder to holder, where
// protoactor's default would take three. Its synchronized dispatcher does the
// same, but keeps the sender for as long as others go on sending, which would
// break a caller's wait budget. Here a backlog moves to a goroutine of its own.
//
// Unlike protoactor's own mailbox, it does not recover from a panic: see lockActor.recoverFrom.
//
// It implements actor.Mailbox, whose messages are untyped.
type mailbox struct {
	// invoker is protoactor's way into the actor. It is set once, as the process is spawned.
	invoker actor.MessageInvoker

	// state is idle, running or backlogged. Whoever moves it out of idle runs the actor, until
	// take finds nothing. It is atomic so that a message to an idle actor takes no mutex.
	state atomic.Int32

	mu      sync.Mutex // guards backlog, and every change of state to or from backlogged
	backlog []any      // the messages that wait, oldest first
}

// The states of a mailbox.
const (
	idle       int32 = iota // nobody runs the actor, and the backlog is empty
	running                 // a goroutine runs the actor, and the backlog is empty
	backlogged              // a goroutine runs the actor, and has yet to take the backlog
)

// PostUserMessage runs the actor with the message, or leaves the message to the goroutine that
// is running the actor already.
func (m *mailbox) PostUserMessage(message any) {
	if m.state.CompareAndSwap(idle, running) {
		m.invoke(message)
	} else {
		mustRun := m.enqueue(message)
		if !mustRun {
			return
		}
	}

	// This goroutine runs the actor, and so must see to whatever has come meanwhile.
	budget := inlineBudget
	for {
		batch := m.take()
		if len(batch) == 0 {
			return
		}
		budget -= len(batch)
		if budget < 0 {
			go m.drain(batch)
			return
		}
		m.invoke(batch...)
	}
}

// PostSystemMessage needs no queue of its own: the only such messages are Started, which
// comes first, and Stop, which comes last.
func (m *mailbox) PostSystemMessage(message any) { m.PostUserMessage(message) }

// drain runs the actor with batch, and then until the backlog is empty.
func (m *mailbox) drain(batch []any) {
	for len(batch) > 0 {
		m.invoke(batch...)
		batch = m.take()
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

// enqueue adds a message to the backlog. It reports whether the actor had just gone idle, so
// that the caller must run it.
func (m *mailbox) enqueue(message any) (mustRun bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.backlog = append(m.backlog, message)
	return m.state.Swap(backlogged) == idle
}

// invoke passes messages to protoactor. Any that is not an event is one of protoactor's own.
func (m *mailbox) invoke(messages ...any) {
	for _, message := range messages {
		if _, ok := message.(lock.Event); ok {
			m.invoker.InvokeUserMessage(message)
		} else {
			m.invoker.InvokeSystemMessage(message)
		}
	}
}

// RegisterHandlers ignores the dispatcher, since the mailbox itself picks the goroutine.
func (m *mailbox) RegisterHandlers(invoker actor.MessageInvoker, _ actor.Dispatcher) {
	m.invoker = invoker
}

func (m *mailbox) Start() {}

func (m *mailbox) UserMessageCount() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.backlog)
}
