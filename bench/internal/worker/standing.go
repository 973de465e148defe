package worker

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/actorlock/actorlock/bench/internal/locks"
)

// seatReaders has the job's sharers and holders take the first name's read lock, for good.
func seatReaders(job Job, library locks.Library, own locks.Locker) error {
	read := func(locker locks.Locker) error {
		_, err := locker.(locks.ReadLocker).RLock(context.Background(), Names(job.Prefix, 1)[0])
		return err
	}
	settings := job.Settings()
	settings.Idle = true
	if !job.Idle() {
		settings.Lease = time.Hour // their renewals would count as the measured caller's cost
	}
	var sharers errgroup.Group
	sharers.SetLimit(4) // more would only queue in Redis, and time out there
	for range job.Sharers {
		sharers.Go(func() error {
			other, err := library.Open(settings)
			if err != nil {
				return err
			}
			return read(other)
		})
	}
	if err := sharers.Wait(); err != nil {
		return err
	}
	return inParallel(job.Holders, func(int) error { return read(own) })
}

// standBy takes the job's standing locks and begins its watches, for good. It returns
// once each watch has had its first status.
func standBy(job Job, locker locks.Locker) error {
	held := make([]locks.Held, job.Standing)
	if err := TakeAll(context.Background(), locker, Names(job.Prefix+"standing.", job.Standing), held); err != nil {
		return err
	}
	first := make(chan error, job.Watched)
	for _, name := range Names(job.Prefix+"watched.", job.Watched) {
		go locker.(locks.Watcher).Watch(name, first)
	}
	for range job.Watched {
		if err := <-first; err != nil {
			return err
		}
	}
	return nil
}
