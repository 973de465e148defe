package actors

import (
	"sync"
	"time"

	"github.com/actorlock/actorlock/actors/internal/lock"
)

const (
	// Up to earlyBurst early asks can be saved up, and one more comes every earlyGap.
	// So no second has more than 1,000.
	earlyBurst = 100
	earlyGap   = time.Second / (1000 - earlyBurst)

	// A wait as old as this may use half of what can be saved up.
	earlyHalfAge = 100 * time.Millisecond
)

// An earlyAskLimiter limits the asks that a process makes before their Recheck, for all its names
// together. It is a token bucket that keeps its level as a time: each ask takes one earlyGap.
//
// The older a wait is, the more it must leave for others. So when there is too little, the
// newest waits get it: they are the likeliest to end soon, and to have a deadline.
type earlyAskLimiter struct {
	mu     sync.Mutex   // guards fullAt
	fullAt lock.Instant // when all that has been taken will have come back. In the past, the bucket is full.
}

// take reports whether a wait of that age may ask now, and if so counts the ask.
func (l *earlyAskLimiter) take(now lock.Instant, age time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	used := max(time.Duration(l.fullAt-now), 0)
	mayUse := (earlyBurst - 1) * earlyGap * earlyHalfAge / (earlyHalfAge + age)
	if used > mayUse {
		return false
	}
	l.fullAt = now + lock.Instant(used+earlyGap)
	return true
}
