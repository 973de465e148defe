package main

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bsm/redislock"
	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/internal/rig/overlap"
	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// These tests show that a fleet can move from redsync or redislock one process at a time.

const shared = "stock:42"

// A mixedFleet is one server, with a client of each kind.
type mixedFleet struct {
	server  *redistest.Server
	client  *redis.Client
	manager *manager.Manager
}

func newMixedFleet(t *testing.T) *mixedFleet {
	server := redistest.NewServer(t)
	client := redis.NewClient(&redis.Options{Addr: server.Addr()})
	m, err := manager.Open(server.URL(), manager.Config{Recheck: 100 * time.Millisecond})
	require.NoError(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		assert.NoError(t, m.Close(ctx))
		assert.NoError(t, client.Close())
	})
	return &mixedFleet{server, client, m}
}

func (f *mixedFleet) open(t *testing.T, library string) locks.Locker {
	l, err := locks.Find(library)
	require.NoError(t, err)
	locker, err := l.Open(locks.Settings{URLs: []string{f.server.URL()}, Lease: time.Minute})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, locker.Close()) })
	return locker
}

func forEachPeer(t *testing.T, test func(t *testing.T, f *mixedFleet, peer locks.Locker)) {
	for _, library := range []string{"redsync-1ms", "redislock-1ms"} {
		t.Run(library, func(t *testing.T) {
			t.Parallel()
			f := newMixedFleet(t)
			test(t, f, f.open(t, library))
		})
	}
}

// lockDespiteWrongType is the loop that a redislock caller needs while the fleet is mixed.
func lockDespiteWrongType(ctx context.Context, locker locks.Locker) (locks.Held, error) {
	for {
		held, err := locker.Lock(ctx, shared)
		if !redis.HasErrorPrefix(err, "WRONGTYPE") {
			return held, err
		}
		time.Sleep(time.Millisecond)
	}
}

func TestAPeersLockExcludesOurs(t *testing.T) {
	t.Parallel()
	forEachPeer(t, func(t *testing.T, f *mixedFleet, peer locks.Locker) {
		// Half the peer's lease, so that only its release can end our wait.
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		theirs, err := peer.Lock(ctx, shared)
		require.NoError(t, err)

		_, err = f.manager.TryLock(ctx, shared)
		require.ErrorIs(t, err, manager.ErrNotAcquired)

		var waiter errgroup.Group
		waiter.Go(func() error { return f.manager.Do(ctx, shared, func(context.Context) error { return nil }) })
		require.Eventually(t, func() bool {
			status, err := f.manager.Status(ctx, shared)
			return err == nil && status.Locked && status.WaitingProcesses == 1
		}, 20*time.Second, time.Millisecond)

		require.NoError(t, theirs.Unlock(), "we left its key alone")
		require.NoError(t, waiter.Wait())
	})
}

func TestOurLockExcludesRedsync(t *testing.T) {
	t.Parallel()
	f := newMixedFleet(t)
	ours, err := f.manager.Lock(t.Context(), shared)
	require.NoError(t, err)
	mutex := redsync.New(goredis.NewPool(f.client)).NewMutex(shared,
		redsync.WithExpiry(time.Minute), redsync.WithTries(3), redsync.WithRetryDelay(time.Millisecond))

	var taken *redsync.ErrTaken
	require.ErrorAs(t, mutex.Lock(), &taken, "redsync sees a lock like any other")

	// As from a holder whose lease ran out before we took the lock.
	for _, late := range []func() (bool, error){mutex.Extend, mutex.Unlock} {
		ok, err := late()
		assert.False(t, ok)
		assert.ErrorContains(t, err, "WRONGTYPE")
	}

	require.NoError(t, ours.Unlock(), "it left our key alone")
	require.NoError(t, mutex.Lock())
}

func TestOurLockExcludesRedislock(t *testing.T) {
	t.Parallel()
	f, ctx := newMixedFleet(t), t.Context()
	retry := &redislock.Options{RetryStrategy: redislock.LinearBackoff(time.Millisecond)}
	stale, err := redislock.Obtain(ctx, f.client, shared, time.Minute, retry)
	require.NoError(t, err)
	require.NoError(t, f.client.Del(ctx, shared).Err()) // as if its lease had run out
	ours, err := f.manager.Lock(ctx, shared)
	require.NoError(t, err)

	// It reads our hash as a string, and takes the error for a reason not to retry.
	_, err = redislock.Obtain(ctx, f.client, shared, time.Minute, retry)
	assert.ErrorContains(t, err, "WRONGTYPE")
	assert.NotErrorIs(t, err, redislock.ErrNotObtained)

	assert.ErrorIs(t, stale.Refresh(ctx, time.Minute, nil), redislock.ErrNotObtained)
	assert.ErrorIs(t, stale.Release(ctx), redislock.ErrLockNotHeld)

	require.NoError(t, ours.Unlock(), "it left our key alone")
	_, err = redislock.Obtain(ctx, f.client, shared, time.Minute, nil)
	require.NoError(t, err)
}

func TestMixedContentionHasOneHolder(t *testing.T) {
	t.Parallel()
	forEachPeer(t, func(t *testing.T, f *mixedFleet, peer locks.Locker) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var room overlap.Room
		var changes atomic.Int64 // from one kind of holder to the other
		var group errgroup.Group

		for _, locker := range []locks.Locker{peer, f.open(t, locks.Actorlock), peer, f.open(t, locks.Actorlock)} {
			kind := int64(1)
			if locker == peer {
				kind = 2
			}
			contend := func() error {
				for changes.Load() < 30 {
					held, err := lockDespiteWrongType(ctx, locker)
					if err != nil {
						return err
					}
					alone, last := room.Enter(overlap.Writer)
					assert.True(t, alone, "two holders at once")
					if last != kind {
						changes.Add(1)
					}
					time.Sleep(time.Millisecond)
					room.Leave(overlap.Writer, kind)
					if err := held.Unlock(); err != nil {
						return err
					}
					// Neither kind queues for the other, so one that never paused would keep the lock.
					time.Sleep(20 * time.Millisecond)
				}
				return nil
			}
			group.Go(contend)
			group.Go(contend)
		}
		require.NoError(t, group.Wait())
	})
}
