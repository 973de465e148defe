package sender

import (
	"time"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/wire"
)

// An entry is a lock's request, or else a query, that has been submitted.
type entry struct {
	req   *store.Request // nil for a query
	to    store.Receiver // is told what came of req
	query *query         // nil for a request

	route     *route
	submitted time.Duration // since the sender's epoch

	prev, next *entry // nil unless it is queued
	class      store.Class

	unwanted bool        // it was recalled too late
	giveUp   *time.Timer // ends the wait of a renewal that has outlasted Timeout; else nil
}

func (e *entry) key() string {
	if e.query != nil {
		return e.query.Key
	}
	return e.req.Key
}

func (e *entry) form() wire.Form {
	if e.query != nil {
		return e.query.Form
	}
	return wire.NoQuery
}

func (e *entry) weight() int {
	if e.query != nil {
		return e.query.Weight()
	}
	return 1
}
