package recipes

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/actorlock/actorlock/manager"
)

// Shutdown ends a service within limit. kept is the holds that it has had since it
// started, such as its worker id.
func Shutdown(limit time.Duration, server *http.Server, m *manager.Manager, kept ...*manager.Hold) error {
	// These are new contexts, since the one that told the process to stop has ended.
	closing, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	draining, cancel := context.WithTimeout(closing, limit/2)
	defer cancel()

	// 1. Drain: requests finish undisturbed, and unlock.
	err := server.Shutdown(draining)

	// 2. Unlock, but only if no request is left that may rely on these holds.
	if err == nil {
		for _, hold := range kept {
			err = errors.Join(err, hold.Unlock())
		}
	}

	// 3. Close tells whoever is left to stop. What is not unlocked in time is left to expire.
	return errors.Join(err, m.Close(closing))
}

// AlertOncePerHour calls send, unless any process has begun to in the last hour.
func AlertOncePerHour(ctx context.Context, m *manager.Manager, topic string, send func(context.Context) error) error {
	hold, err := m.TryLock(ctx, "alert:"+topic, manager.WithMinHold(time.Hour))
	if errors.Is(err, manager.ErrNotAcquired) {
		return nil
	}
	if err != nil {
		return err
	}
	err = send(hold.Context())
	return errors.Join(err, hold.Unlock()) // the key stays for the rest of the hour, and Close does not wait for it
}
