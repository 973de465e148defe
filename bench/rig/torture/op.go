package main

import (
	"strings"
	"time"
)

// An instant is a reading of the wall clock, in nanoseconds. All processes share that clock, and
// Redis expires keys by it.
type instant int64

func now() instant { return instant(time.Now().UnixNano()) }

func (t instant) add(d time.Duration) instant { return t + instant(d) }

func (t instant) String() string { return time.Unix(0, int64(t)).Format("15:04:05.000000") }

type opKind string

const (
	opLock     opKind = "lock"
	opCheck    opKind = "check" // Hold.Err
	opExtend   opKind = "extend"
	opUnlock   opKind = "unlock"
	opTransfer opKind = "transfer"
	opResume   opKind = "resume"
	opRead     opKind = "read"
	opWrite    opKind = "write"
	opTenancy  opKind = "tenancy" // a whole call to Do, by a tenant
	opErrand   opKind = "errand"  // likewise, for a name that is used once
)

// An op is one finished call by a client.
type op struct {
	Kind   opKind
	Client int
	Name   string
	Target string `json:",omitempty"` // what was asked for, if it was not Name
	Hold   string // names the call to lock or resume, and all that follows from it
	From   string `json:",omitempty"` // the hold that a resumed one takes over from
	claim
	Call, Return instant
	Token        int64  `json:",omitempty"`
	Err          string `json:",omitempty"`
	Broken       string `json:",omitempty"` // a promise that the outcome breaks by itself
	Handoffs     int64  `json:",omitempty"` // in the client, since its last op
}

// process names the process that made the call. A client gets a new one whenever it is killed.
func (o op) process() string {
	pid, _, _ := strings.Cut(o.Hold, "/")
	return pid
}
