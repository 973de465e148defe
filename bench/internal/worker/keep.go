package worker

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/actorlock/actorlock/bench/internal/locks"
)

// KeptPrefix comes after the job's in the name of each lock that is kept.
const KeptPrefix = "kept."

// keep takes locks and holds them for longer than their lease, so that only renewal saves them.
func keep(driver Conn, job Job, locker locks.Locker) error {
	names := Names(job.Prefix+KeptPrefix, job.Keep)
	held := make([]locks.Held, len(names))
	before := restingFootprint()

	if err := TakeAll(context.Background(), locker, names, held); err != nil {
		return err
	}
	stopProfile, err := startProfile(job.Profile)
	if err != nil {
		return err
	}
	dismissCrowd, err := startCrowd(job, locker)
	if err != nil {
		return err
	}
	awaitBurst := startBurst(job, locker)
	// Renewals come each half or third of a lease, so sevenths meet them at a new phase each time.
	peak := peakFootprint(job.Lease+job.Lease/10, job.Lease/7)
	failed := awaitBurst()
	dismissCrowd()
	if err := stopProfile(); err != nil {
		return err
	}

	rest := restingFootprint()
	runtime.KeepAlive(names) // they were part of the first footprint
	kept := Kept{Rest: rest.minus(before), Peak: peak.atLeast(rest).minus(before), Failed: failed}
	for _, h := range held {
		if h.(locks.Renewed).Err() != nil {
			kept.Lost++
		}
	}
	// The locks stay renewed while the driver counts their keys. It then ends this process.
	return errors.Join(driver.Encode(kept), driver.Decode(&Signal{}))
}

// startBurst has a goroutine lock and unlock each name of the job's burst, all at once and just
// before the first renewals. The function that it returns waits for them, and says how many failed.
func startBurst(job Job, locker locks.Locker) (await func() int) {
	var running sync.WaitGroup
	var failed atomic.Int64
	at := time.Now().Add(job.Lease / 4)
	for _, name := range Names(job.Prefix+"burst.", job.Burst) {
		running.Go(func() {
			time.Sleep(time.Until(at))
			if held, err := locker.Lock(context.Background(), name); err != nil || held.Unlock() != nil {
				failed.Add(1)
			}
		})
	}
	return func() int {
		running.Wait()
		return int(failed.Load())
	}
}

// TakeAll locks each name into held, which is as long as names.
func TakeAll(ctx context.Context, locker locks.Locker, names []string, held []locks.Held) error {
	return inParallel(len(names), func(i int) error {
		h, err := locker.Lock(ctx, names[i])
		if err == nil {
			held[i] = h
		}
		return err
	})
}

// ReleaseAll undoes TakeAll, even one that failed. A lock that was lost needs no release.
func ReleaseAll(held []locks.Held) {
	_ = inParallel(len(held), func(i int) error {
		if held[i] == nil {
			return nil
		}
		return held[i].Unlock()
	})
}

func inParallel(n int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(256)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}
