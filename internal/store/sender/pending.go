package sender

import (
	"errors"
	"fmt"

	"github.com/actorlock/actorlock/internal/errs"
)

// errConnecting is the holdup of an entry whose link has yet to connect.
var errConnecting = errors.New("no connection yet")

// Recall implements store.Pending.
func (e *entry) Recall() bool {
	s := e.route.sender
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.queued() {
		e.route.queue.remove(e)
		return true
	}
	e.unwanted = true
	if e.giveUp != nil {
		e.giveUp.Reset(0)
	}
	return false
}

// Holdup implements store.Pending.
func (e *entry) Holdup() error {
	r := e.route
	r.sender.mu.Lock()
	defer r.sender.mu.Unlock()
	if !e.queued() {
		return nil
	}
	cause := errConnecting
	if fault, failing := errors.AsType[*errs.Fault](r.fault); failing {
		cause = fault.Err
	} else if r.sender.connected {
		cause = fmt.Errorf("overload: the request is one of %d that this process has yet to send", r.queue.len)
	}
	return &errs.Fault{Err: cause, Unsent: true}
}
