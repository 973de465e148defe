package worker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/internal/rig/overlap"
)

// roomOf returns the room of the name that a call got. That is the one it picked, unless it asked a pool.
func (c *contest) roomOf(held locks.Held, picked *overlap.Room) *overlap.Room {
	if !c.job.Pool {
		return picked
	}
	return &c.rooms[slices.Index(c.names, held.(locks.Named).Name())]
}

// startCrowd has another client take the whole of the job's pool. The crowd then asks for it all at
// once, just before the first renewals. The function that it returns sends away those who still wait.
func startCrowd(job Job, locker locks.Locker) (dismiss func(), _ error) {
	if job.Crowd == 0 {
		return func() {}, nil
	}
	library, err := locks.Find(job.Library)
	if err != nil {
		return nil, err
	}
	settings := job.Settings()
	settings.Lease = time.Hour // its renewals would count as the crowd's cost
	owner, err := library.Open(settings)
	if err != nil {
		return nil, err
	}
	names := Names(job.Prefix, job.Names)
	if err := TakeAll(context.Background(), owner, names, make([]locks.Held, len(names))); err != nil {
		return nil, errors.Join(err, owner.Close())
	}

	ctx, cancel := context.WithCancel(context.Background())
	pool := locker.(locks.PoolLocker)
	var running sync.WaitGroup
	for i := range job.Crowd {
		running.Go(func() {
			time.Sleep(job.Lease / 4)
			if i%2 == 0 {
				_, _ = pool.LockAny(ctx, names) // none is ever free
			} else {
				_, _ = pool.TryLockAny(ctx, names)
			}
		})
	}
	return func() {
		cancel()
		running.Wait()
	}, nil
}
