package telemetry

import (
	"iter"
	"time"
)

// A Source is a manager, as its metrics see it. Its methods are called from any
// goroutine, whenever metrics are collected.
type Source interface {
	// Counts returns the counts as they are now. It must work after the manager has closed.
	Counts() Counts

	// Holdings yields each name that is held now.
	Holdings() iter.Seq[Holding]
}

// Counts has the value of each metric in allSeries, which says what they mean.
type Counts struct {
	// These only rise.
	RedisCalls     int64
	RedisQueries   int64
	RedisGrants    int64
	LocalHandoffs  int64
	FailedRenewals int64
	Lost           int64
	SendWait       time.Duration

	// These rise and fall.
	Actors        int
	Waiters       int
	Subscriptions int
	UnsentCalls   int
}

// A Holding is the holds that one manager has of one name.
type Holding struct {
	Name  string    // without Config.Prefix
	Holds int       // how many there are
	Since time.Time // when the oldest was granted
}
