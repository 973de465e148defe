package lock

import (
	"math"
	"time"
)

// An Instant is the time since Config.Epoch, including any for which the machine was
// suspended. Nothing here is on Redis's clock, which is only ever told durations.
//
// It is a third the size of a time.Time, and min and max work on it.
type Instant time.Duration

// Every reading lies between these. As deadlines they mean "now" and "not at all".
const (
	LongAgo Instant = 0
	Never   Instant = math.MaxInt64
)

func (t Instant) add(d time.Duration) Instant { return t + Instant(d) }
func (t Instant) sub(u Instant) time.Duration { return time.Duration(t - u) }

// roundDown returns the latest multiple of slot that is not after t.
func (t Instant) roundDown(slot time.Duration) Instant { return t - t%Instant(slot) }
