package sender

import (
	"time"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/wire"
)

// An entry is a lock's request, or else a query, that has been submitted. Sender.mu guards
// the fields that change: prev, next, unwanted and giveUp.
type entry struct {
	req   *store.Request // nil for a query
	to    store.Receiver // is told what came of req
	query *query         // nil for a request

	route     *route        // in whose queue it was put. It is set once, by enqueue.
	submitted time.Duration // when it was submitted, counted from the sender's epoch

	// prev and next are its neighbors in the queue. They are nil unless it is queued.
	prev, next *entry
	class      store.Class // how urgent it is

	// unwanted says that it was recalled after it had left.
	unwanted bool
	// giveUp ends the wait of a renewal that has outlasted Timeout. It is nil for any other entry.
	giveUp *time.Timer
}

// queued reports whether the entry has yet to leave. The caller holds Sender.mu.
func (e *entry) queued() bool { return e.next != nil }

func (e *entry) key() string {
	if e.query != nil {
		return e.query.Key
	}
	return e.req.Key
}

// form returns the kind of query, or NoQuery for a request.
func (e *entry) form() wire.Form {
	if e.query != nil {
		return e.query.Form
	}
	return wire.NoQuery
}

// weight returns how many requests the entry counts as.
func (e *entry) weight() int {
	if e.query != nil {
		return e.query.Weight()
	}
	return 1
}
