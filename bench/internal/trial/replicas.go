package trial

import (
	"context"
	"fmt"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

// replicated returns a rig whose server has n replicas. If the rig starts its own servers, that is
// a new one: a primary goes on keeping a backlog after its replicas have left, which would slow
// the trials that follow.
func (r *Rig) replicated(ctx context.Context, n int) (_ *Rig, done func(), err error) {
	if r.servers[0].own == nil {
		if r.servers[0].replicas < n {
			return nil, nil, Unfit(fmt.Sprintf("needs more replicas than the server's %d", r.servers[0].replicas))
		}
		return r, func() {}, nil
	}
	primary, err := startServer(ctx)
	if err != nil {
		return nil, nil, err
	}
	var replicas []*redistest.Server
	done = func() {
		for _, replica := range replicas {
			replica.Close()
		}
		primary.close()
	}
	for range n {
		replica, err := redistest.StartReplica(primary.own.Addr())
		if err != nil {
			done()
			return nil, nil, err
		}
		replicas = append(replicas, replica)
	}
	return &Rig{servers: deployment{primary}, dir: r.dir}, done, nil
}
