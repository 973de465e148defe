package actors

import (
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// Config holds the settings that locks act on, with defaults filled in.
type Config struct {
	Process    string
	Lease      time.Duration
	Turn       time.Duration // 0: scaled to the round trip; negative: none
	Recheck    time.Duration
	Timeout    time.Duration
	MaxWaiters int
	Redlock    bool
	Replicas   bool // must confirm each grant

	epoch time.Time // from which instants count
}

// A host is all that a lock can do to the world. No method waits.
type host interface {
	// start submits a call. Unless that is recalled, one replied event follows.
	start(*call) store.Pending
	// setAlarm asks for a tick no later than at.
	setAlarm(at instant)
	// listen turns on or off the woken events of a channel.
	listen(channel store.Channel, on bool)
	// hearNotices turns on noticed events, for all locks and for good.
	hearNotices()
	hearsNotices() bool
	nextSerial(now instant) int64
	// jitter returns a random duration between d/2 and d.
	jitter(d time.Duration) time.Duration
	report(incident)
}

// An incident is something that a host counts or logs.
type incident uint8

const (
	grantedByRedis incident = iota
	handedOff
	renewalFailed
	fixedLeaseRanOut
	renewedLeaseRanOut
	keyRemoved
	incidents // how many there are
)
