package trial

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/worker"
)

func (r *Rig) admit(p Plan) error {
	const pool = 100 // room for a process's other connections
	need := p.Processes*(p.Goroutines+pool) + p.Parked
	if p.Library.Name == locks.PerGoroutine && need > r.servers[0].maxClients {
		return Unfit(fmt.Sprintf("needs more connections than the server's maxclients of %d", r.servers[0].maxClients))
	}
	return nil
}

// fanOut holds every name until all goroutines wait, and counts their connections and
// subscriptions. Then it lets go of the names that are not parked, and measures the handovers.
func (r *Rig) fanOut(ctx context.Context, p Plan, workers crew, job worker.Job) (m Measures, err error) {
	settings := job.Settings()
	url, err := asBystander(job.URL)
	if err != nil {
		return m, err
	}
	settings.URLs = []string{url}
	locker, err := p.Library.Open(settings)
	if err != nil {
		return m, err
	}
	defer func() { err = errors.Join(err, locker.Close()) }()

	names := worker.Names(job.Prefix, p.Names+p.Parked)
	held := make([]locks.Held, len(names))
	defer worker.ReleaseAll(held)
	if err := worker.TakeAll(ctx, locker, names, held); err != nil {
		return m, err
	}
	// The workers connect only when they get their job.
	idle, err := r.servers[0].audience(ctx)
	if err != nil {
		return m, err
	}
	if err := begin(workers, job, names[p.Names:]); err != nil {
		return m, err
	}
	waiting, err := r.settle(ctx, p.Library.Kind, idle.subscriptions+len(names))
	if err != nil {
		return m, err
	}

	worker.ReleaseAll(held[:p.Names])
	clear(held[:p.Names])
	m, err = r.measure(ctx, p, workers)
	m.Connections = waiting.connections - idle.connections
	m.Subscriptions = waiting.subscriptions - idle.subscriptions
	return m, err
}

// settle returns the server's audience once it has enough subscriptions and has stopped changing.
// Each goroutine of a model tries once before it waits, so there the scripts must have stopped too.
func (r *Rig) settle(ctx context.Context, kind locks.Kind, subscriptions int) (audience, error) {
	var last audience
	var lastWork work
	for {
		done, errWork := r.workAt(ctx, time.Now().Add(100*time.Millisecond))
		current, err := r.servers[0].audience(ctx)
		if err := errors.Join(errWork, err); err != nil {
			return current, err
		}
		quiet := kind != locks.Model || done.scripts == lastWork.scripts
		if quiet && current == last && current.subscriptions >= subscriptions {
			return current, nil
		}
		last, lastWork = current, done
	}
}

// stretch lengthens a trial of the study so that its window is typical.
func stretch(p Plan) Plan {
	if p.Library.Name == locks.PerGoroutine {
		// Each release sends every goroutine to Redis, and the window must see several releases.
		herd := time.Duration(p.Processes*p.Goroutines) * 100 * time.Microsecond
		p.Warmup, p.Duration = max(p.Warmup, herd), max(p.Duration, 4*herd)
	}
	if p.Library.Kind == locks.Ours {
		// Our waiters ask Redis again once a second, which a part of a second could miss.
		p.Duration = (p.Duration + time.Second - 1).Truncate(time.Second)
	}
	return p
}
