package recipes

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/actorlock/actorlock/manager"
)

// Campaign runs lead whenever this process is the leader, until ctx ends or m is closed.
// lead must return when its context ends.
func Campaign(ctx context.Context, m *manager.Manager, address string, lead func(context.Context) error) {
	for {
		err := m.Do(ctx, "leader", lead, manager.WithNote(address))
		if ctx.Err() != nil || errors.Is(err, manager.ErrClosed) {
			return
		}
		slog.Warn("not the leader; campaigning again", "err", err)
		sleep(ctx, time.Second) // so that an error that lasts is no busy loop
	}
}

// sleep returns after d, or as soon as ctx ends.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
