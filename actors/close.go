package actors

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/actorlock/actorlock/actors/internal/lock"
)

// slowClose is when Close starts to suspect a forgotten Unlock.
const slowClose = 10 * time.Second

// Closed reports whether Close has been called.
func (r *Registry) Closed() bool { return r.closed.Load() }

// Close rejects waiters, and waits for holders to release. If ctx ends first,
// it leaves their keys to expire and returns ctx's error.
func (r *Registry) Close(ctx context.Context) error {
	r.mu.Lock()
	already := r.closed.Swap(true)
	if !already {
		r.stopIfDrained()
	}
	r.mu.Unlock()

	r.broadcast(lock.Closing{})
	slow := time.After(slowClose)
	for ctx.Err() == nil {
		select {
		case <-r.stopped:
			return nil
		case <-slow:
			if keys := r.describeKeys(); keys != "" {
				r.logger.Warn("actorlock: Close is waiting for Unlock", "keys", keys)
			}
		case <-ctx.Done():
		}
	}
	keys := r.describeKeys()
	if keys == "" {
		return nil // only connections are left, and they are closing
	}
	r.broadcast(lock.Abandoned{})
	return fmt.Errorf("left %s to expire: %w", keys, ctx.Err())
}

// describeKeys names, for a message, a few of the keys that have an actor. It returns "" if none has.
func (r *Registry) describeKeys() string {
	const shown = 3
	keys := r.keys()
	slices.Sort(keys)
	switch {
	case len(keys) == 0:
		return ""
	case len(keys) > shown:
		return fmt.Sprintf("%.100q and %d more", keys[:shown], len(keys)-shown)
	}
	return fmt.Sprintf("%.100q", keys)
}

// stopIfDrained shuts the registry down if it is closed and has no actor left. No actor starts
// after Close, so that happens only once. The caller holds mu.
func (r *Registry) stopIfDrained() {
	if !r.Closed() || len(r.actors) > 0 {
		return
	}
	r.protos.close()
	go func() {
		defer close(r.stopped)
		r.store.Close()
		r.alarms.stop()
		r.flushLosses()
	}()
}
