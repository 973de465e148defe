package manager

import (
	"cmp"
	"errors"
	"log/slog"
	"math"
	"time"

	"github.com/redis/rueidis"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
)

const (
	maxNameLength   = 4096
	maxPrefixLength = 1024

	// minTime is the least that a lease, and most other durations, may be. Timers and round trips
	// would use up all of a shorter one. The bound also catches a number whose unit was
	// forgotten, since that counts as nanoseconds.
	minTime = 10 * time.Millisecond

	// maxLease is the most that a lease may be, or any other time for which Redis keeps a key.
	maxLease = 365 * 24 * time.Hour
)

// Config holds a manager's settings. The zero value is ready for production.
type Config struct {
	// Lease is the expiry of a renewed lock, and so how long a crashed holder
	// blocks the others. It is renewed every third of it. Default: 30 s.
	Lease time.Duration

	// Turn is how long a process passes a lock among its own waiters, with no
	// round trip, before it lets the next process in. A turn never lasts more than a
	// third of the time that Redis granted, nor on Redlock more than 100 ms.
	// Negative: not at all.
	// Default: ten round trips, but no less than 4 ms and no more than 50 ms.
	Turn time.Duration

	// Recheck is the longest that a waiting process goes without asking Redis
	// again, message or not. Where no message can come, it asks sooner. Default: 1 s.
	Recheck time.Duration

	// Timeout limits one call to Redis, and how long Unlock waits for Redis to confirm
	// a release. A renewal's reply still counts until its hold's deadline. Default: 2 s.
	Timeout time.Duration

	// Grace is how long [Manager.Do] lets the work under an exclusive hold go on, from
	// the start of the hold, though the caller's context ends or Close is called. It
	// lasts at most half of the hold's lease, and half of the time that Close has left.
	// Turn it off if that context stands for some other library's lock.
	// Negative: none. Default: 1 s.
	Grace time.Duration

	// MaxWaiters is how many callers may wait for one name. Those with a wait of 0
	// do not count. Default: 100,000.
	MaxWaiters int

	// LongHold is when a hold is worth a warning in the log: it is still not
	// unlocked so long after its context ended, or a caller in this process has
	// waited so long for it. A detached hold is also worth one if a caller in another
	// process has waited for it, which takes up to twice as long to show. Nothing is
	// released. Negative: never. Default: a minute.
	LongHold time.Duration

	// Prefix is put before every name to make its key. Default: none, as in Redisson.
	Prefix string

	// Replicas is how many replicas must confirm a grant or a renewal before it
	// counts. Default: none.
	Replicas int

	// FenceExpiry is how long Redis keeps the fencing counter of a name after its last
	// use. Set it if you use [WithFence] on endless names, such as one for each order.
	// Tokens still rise after a counter has expired, since they come from Redis's clock.
	// Leave it off if Redisson's fenced locks share the names: Redisson would start again
	// at 1. It is from an hour to a year. Default: for ever.
	FenceExpiry time.Duration

	// Logger gets faults, and lost and stuck locks. A healthy manager logs nothing
	// above Debug. The handler runs on a goroutine of its own, so it cannot hold up a
	// lock; if it falls 1,000 lines behind, lines are dropped. Default: slog.Default().
	Logger *slog.Logger

	// ClientOption may change what Open or OpenRedlock passes to rueidis: TLS,
	// credentials, the dialer. Its fields for routing, caching and pools are ignored.
	ClientOption func(*rueidis.ClientOption)

	// MeterProvider gets the manager's metrics. Default: none are recorded.
	MeterProvider metric.MeterProvider

	// MetricLabel returns the kind of lock that a name is, such as "order" for "order:42".
	// The kind goes on the metrics of waits and holds, as the attribute actorlock.kind.
	// An empty kind leaves the attribute out. A wait in LockAny has the kind of the name
	// that sorts first.
	//
	// The function must be quick, and safe for concurrent use. If it panics, or returns
	// more than 100 bytes, or a new kind after 100 others, that lock's kind is "other",
	// and the manager warns once. Default: none.
	MetricLabel func(name string) string

	// TracerProvider gets a span for each wait. Default: none are recorded.
	TracerProvider trace.TracerProvider
}

// complete returns c with its defaults filled in, and an error if any setting is out of bounds.
// It leaves a Turn of 0 as it is, since that default depends on the measured round trip.
func (c Config) complete() (Config, error) {
	c.Lease = cmp.Or(c.Lease, 30*time.Second)
	c.Recheck = cmp.Or(c.Recheck, time.Second)
	c.Timeout = cmp.Or(c.Timeout, 2*time.Second)
	c.Grace = cmp.Or(c.Grace, time.Second)
	c.MaxWaiters = cmp.Or(c.MaxWaiters, 100_000)
	c.LongHold = cmp.Or(c.LongHold, time.Minute)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c, c.checkBounds()
}

// checkBounds returns an error that names every setting that is out of bounds, or nil.
func (c Config) checkBounds() error {
	// These four can be turned off, and have bounds only while they are on.
	var turnErr, graceErr, longHoldErr, fenceExpiryErr error
	if c.Turn > 0 {
		turnErr = within("Config.Turn", c.Turn, time.Microsecond, time.Hour)
	}
	if c.Grace > 0 {
		graceErr = within("Config.Grace", c.Grace, time.Millisecond, time.Hour)
	}
	if c.LongHold > 0 {
		longHoldErr = within("Config.LongHold", c.LongHold, minTime, math.MaxInt64)
	}
	if c.FenceExpiry != 0 {
		fenceExpiryErr = within("Config.FenceExpiry", c.FenceExpiry, time.Hour, maxLease)
	}
	return errors.Join(
		within("Config.Lease", c.Lease, minTime, maxLease),
		turnErr,
		graceErr,
		longHoldErr,
		fenceExpiryErr,
		within("Config.Recheck", c.Recheck, minTime, time.Hour),
		within("Config.Timeout", c.Timeout, minTime, time.Hour),
		within("Config.MaxWaiters", c.MaxWaiters, 1, math.MaxInt),
		within("the length of Config.Prefix", len(c.Prefix), 0, maxPrefixLength),
		within("Config.Replicas", c.Replicas, 0, math.MaxInt),
	)
}
