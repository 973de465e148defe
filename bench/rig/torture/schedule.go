package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// A fault may return these, which are no failures.
var (
	errMissed = errors.New("the fault found nothing to strike")
	errLossy  = errors.New("the fault caused a failover that it was not meant to")
)

// A fault does harm for a while, and returns once it has mended it.
type fault struct {
	name   string
	inject func(*rand.Rand) error
	lossy  bool // it can make Redis forget a key
	breaks bool // but it tells the holder, if that can hear
	hidden bool // and no client can see that it has happened
}

// strike injects the fault and records it. It reports whether Redis may have lost a key.
func (f fault) strike(j *journal, rng *rand.Rand) (lossy bool, err error) {
	began := now()
	switch err := f.inject(rng); {
	case errors.Is(err, errMissed):
		return false, nil
	case errors.Is(err, errLossy):
		f.lossy = true
	case err != nil:
		return false, fmt.Errorf("%s: %w", f.name, err)
	}
	j.fault(f, began)
	return f.lossy, nil
}

func pick[T any](rng *rand.Rand, from []T) T { return from[rng.IntN(len(from))] }

// linger lets a fault last: sometimes a moment, sometimes longer than the lease.
func linger(rng *rand.Rand) { time.Sleep(between(rng, lease/10, lease*3/2)) }

// A deck deals its faults in random order, and each once before any comes again.
type deck struct {
	faults []fault
	order  []int
}

func (d *deck) deal(rng *rand.Rand) fault {
	if len(d.order) == 0 {
		d.order = rng.Perm(len(d.faults))
	}
	f := d.faults[d.order[0]]
	d.order = d.order[1:]
	return f
}

// inflict injects faults one after another, with rests of up to rest, until ctx ends.
//
// A lossy fault is followed by others for three times as long as it excuses, so that about three
// quarters of a run are under the strict rule.
func inflict(ctx context.Context, j *journal, rng *rand.Rand, faults []fault, rest time.Duration) error {
	var safe, lossy deck
	for _, f := range faults {
		if f.lossy {
			lossy.faults = append(lossy.faults, f)
		} else {
			safe.faults = append(safe.faults, f)
		}
	}
	for strictUntil := now().add(2 * lease); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(between(rng, 0, rest)):
		}
		from, began := &safe, now()
		if len(lossy.faults) > 0 && began > strictUntil {
			from = &lossy
		}
		lost, err := from.deal(rng).strike(j, rng)
		if err != nil {
			return err
		}
		if lost {
			until := now().add(trust)
			strictUntil = until + 3*(until-began)
		}
	}
}
