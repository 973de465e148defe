package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/actorlock/actorlock/manager"
)

// errandLease outlasts any run, so that a key whose release was lost is among the leftovers.
const errandLease = 1000 * time.Hour

// runErrands locks one new name after another, until the manager closes. A contended name can hide
// a lost release, since a process that asks for it again clears away what it had left there.
func (c *client) runErrands(rng *rand.Rand) {
	for {
		v := c.newVisit("", claim{Mode: exclusive})
		v.op.Name = fmt.Sprint("errand:", v.op.Hold)
		o := v.begin(opErrand)
		err := c.locks.Do(context.Background(), o.Name, func(context.Context) error {
			time.Sleep(between(rng, 0, lease/2))
			return nil
		}, manager.WithFixedLease(errandLease), manager.WithWait(time.Minute))
		switch {
		case errors.Is(err, manager.ErrLost):
			o.Broken = noHoldIsLost
		case errors.Is(err, manager.ErrClosed):
			return
		case err != nil && !errors.Is(err, manager.ErrUnavailable):
			o.Broken = "an error is of a documented kind"
		}
		c.record(o, err)
	}
}
