package actors

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

const (
	// In each logPeriod one fault and lossesShown losses get a line of their own.
	logPeriod   = 10 * time.Second
	lossesShown = 3
	// The other losses are counted for so long, and then get one line together.
	lossesGathered = 2 * time.Second
)

// A logbook keeps an outage to a few lines, however many names it touches.
type logbook struct {
	logger *slog.Logger

	mu sync.Mutex // guards the rest

	faultLoggedAt time.Time // when a fault last got a line; zero if none has
	suspectedAt   time.Time // when a fault last came that only a later call could confirm; zero if none has

	lossesFrom time.Time   // when the current logPeriod of losses began
	shown      int         // how many losses have had a line of their own in that period
	gathered   int         // how many losses wait for their common line
	flush      *time.Timer // writes that line. It is set whenever gathered is positive.
}

// log writes a line about a key, with no limit on how many there are.
func (b *logbook) log(level slog.Level, message, key string, attrs ...slog.Attr) {
	attrs = append(attrs, slog.String("key", key))
	b.logger.LogAttrs(context.Background(), level, "actorlock: "+message, attrs...)
}

// logFault logs that a call, which was made at the given time, has failed.
//
// It believes a fault that may pass only once a call made after that fault has failed too.
// A process that is frozen and thawed finds all its calls timed out, though Redis is well.
func (b *logbook) logFault(key string, made time.Time, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !errors.Is(err, errs.ErrUnavailable) {
		return
	}
	if !errs.Lasting(err) {
		if made.Before(b.suspectedAt) {
			return // the same freeze may have failed this call too
		}
		if made.Sub(b.suspectedAt) >= logPeriod {
			b.suspectedAt = time.Now() // there is no recent fault for this one to confirm
			return
		}
	}
	if time.Since(b.faultLoggedAt) >= logPeriod {
		b.faultLoggedAt = time.Now()
		b.log(slog.LevelWarn, "a call to Redis failed", key, slog.Any("error", err))
	}
}

// logLoss gives a lost lock a line of its own, or else counts it for flushLosses.
func (b *logbook) logLoss(why, key string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.lossesFrom) >= logPeriod {
		b.lossesFrom = time.Now()
		b.shown = 0
	}
	if b.shown < lossesShown {
		b.shown++
		b.log(slog.LevelWarn, "lock lost: "+why, key)
		return
	}
	b.gathered++
	if b.gathered == 1 {
		b.flush = time.AfterFunc(lossesGathered, b.flushLosses)
	}
}

// flushLosses writes one line for all the losses that have only been counted.
func (b *logbook) flushLosses() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.gathered > 0 {
		b.flush.Stop()
		b.logger.Warn("actorlock: more locks were lost", "count", b.gathered)
		b.gathered = 0
	}
}
