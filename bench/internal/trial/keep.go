package trial

import (
	"context"
	"time"

	"github.com/actorlock/actorlock/bench/internal/worker"
)

// Upkeep is what it costs one process to keep many locks for longer than their lease.
type Upkeep struct {
	BytesPerLock      float64 // of live heap and stacks
	PeakBytesPerLock  float64 // the most seen while they were renewed
	GoroutinesPerLock float64
	PeakGoroutines    int  // for all the locks
	Lost              int  // by the library's own account
	Missing           int  // keys that Redis no longer had
	Failed            *int `json:",omitzero"` // calls of the burst that returned an error, if there was a burst

	RedisCPU time.Duration // in the whole trial, summed over the servers
}

// Keep runs a trial in which one process takes p.Keep locks and has them renewed.
func (r *Rig) Keep(ctx context.Context, p Plan) (u Upkeep, err error) {
	if r, err = r.on(ctx, p.On); err != nil {
		return u, err
	}
	err = r.stage(ctx, p, func(ctx context.Context, workers crew, job worker.Job) error {
		before, err := r.servers.work(ctx)
		if err != nil {
			return err
		}
		if err := workers[0].Encode(job); err != nil {
			return err
		}
		kept, err := hear[worker.Kept](workers)
		if err != nil {
			return err
		}
		after, err := r.servers.work(ctx)
		if err != nil {
			return err
		}
		keys, err := r.servers.countKeys(ctx, p.On, job.Prefix+worker.KeptPrefix)
		if err != nil {
			return err
		}
		u = Upkeep{
			BytesPerLock:      float64(kept[0].Rest.Bytes) / float64(p.Keep),
			PeakBytesPerLock:  float64(kept[0].Peak.Bytes) / float64(p.Keep),
			GoroutinesPerLock: float64(kept[0].Rest.Goroutines) / float64(p.Keep),
			PeakGoroutines:    kept[0].Peak.Goroutines,
			Lost:              kept[0].Lost,
			Missing:           p.Keep - keys,
			RedisCPU:          time.Duration((after.cpuSeconds - before.cpuSeconds) * float64(time.Second)),
		}
		if p.Burst > 0 {
			u.Failed = &kept[0].Failed
		}
		return nil
	})
	return u, err
}
