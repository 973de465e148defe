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

	mu                  sync.Mutex
	faultAt, lossesFrom time.Time
	suspectedAt         time.Time // a fault came that no later call has confirmed
	shown, gathered     int
	flush               *time.Timer
}

func (b *logbook) log(level slog.Level, message, key string, attrs ...slog.Attr) {
	b.logger.LogAttrs(context.Background(), level, "actorlock: "+message, append(attrs, slog.String("key", key))...)
}

// logFault believes a passing fault only once a call made after it has failed too.
// A process that is frozen and thawed finds all its calls timed out, with Redis well.
func (b *logbook) logFault(key string, made time.Time, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch passing := !errs.Lasting(err); {
	case !errors.Is(err, errs.ErrUnavailable), passing && made.Before(b.suspectedAt):
	case passing && made.Sub(b.suspectedAt) >= logPeriod:
		b.suspectedAt = time.Now()
	case time.Since(b.faultAt) >= logPeriod:
		b.faultAt = time.Now()
		b.log(slog.LevelWarn, "a call to Redis failed", key, slog.Any("error", err))
	}
}

func (b *logbook) logLoss(why, key string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.lossesFrom) >= logPeriod {
		b.lossesFrom, b.shown = time.Now(), 0
	}
	if b.shown < lossesShown {
		b.shown++
		b.log(slog.LevelWarn, "lock lost: "+why, key)
	} else if b.gathered++; b.gathered == 1 {
		b.flush = time.AfterFunc(lossesGathered, b.flushLosses)
	}
}

func (b *logbook) flushLosses() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.gathered > 0 {
		b.flush.Stop()
		b.logger.Warn("actorlock: more locks were lost", "count", b.gathered)
		b.gathered = 0
	}
}
