package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/actorlock/actorlock/manager"
)

// tenantLease is long enough that a busy machine does not cost a tenant its lock.
const tenantLease = 3 * lease

// startTenants takes locks of each kind that nobody else wants, and keeps them until ctx ends. They
// are for deployments whose faults may cost no holder its lock.
func (c *client) startTenants(ctx context.Context, tenants *sync.WaitGroup) {
	renewed := tenantLease
	if c.Defaults {
		renewed = defaultLease
	}
	for _, claim := range []claim{{Mode: exclusive}, {Mode: reader}, {light, 3, 1}} {
		for _, t := range []terms{{renewed, false}, {lease * 1e6, true}} {
			v := c.newVisit("", claim)
			v.op.Name = fmt.Sprint("tenant:", v.op.Hold)
			tenants.Go(func() {
				o := v.begin(opTenancy)
				err := c.locks.Do(context.Background(), o.Name, func(held context.Context) error {
					select {
					case <-ctx.Done():
					case <-held.Done():
					}
					return nil
				}, append(claim.options(false), t.option())...)
				switch {
				case errors.Is(err, manager.ErrLost):
					o.Broken = noHoldIsLost
				case err != nil:
					o.Broken = "passing faults are retried until the wait ends"
				}
				c.record(o, err)
			})
		}
	}
}
