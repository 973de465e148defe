package trial

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/worker"
)

// admit spares the server a crowd that it could never take.
func (r *Rig) admit(p Plan) error {
	if s := r.servers[0]; p.Library.Name == locks.PerGoroutine && p.Waiters() > s.maxClients {
		return s.full()
	}
	return nil
}

func (s *server) full() Unfit {
	return Unfit(fmt.Sprintf("needs more connections than the server's maxclients of %d", s.maxClients))
}

// fanOut holds every name until all goroutines wait, and counts their connections and
// subscriptions. Then it lets go of the names that are not parked, and measures the handovers.
func (r *Rig) fanOut(ctx context.Context, p Plan, workers crew, job worker.Job) (m Measures, err error) {
	locker, err := openBystander(p.Library, job)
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
	idle, err := r.servers.audience(ctx)
	if err != nil {
		return m, err
	}
	// Whatever else came of it, a trial in which a connection was turned away did not have its size.
	defer func() {
		if now, errNow := r.servers.audience(ctx); errNow == nil && now.rejected > idle.rejected {
			workers.kill() // or they would take the names as those are released
			err = r.servers[0].full()
		}
	}()
	before, err := r.servers.work(ctx)
	if err != nil {
		return m, err
	}
	if err := begin(workers, job, names[p.Names:]); err != nil {
		return m, err
	}
	waiting, err := r.settle(ctx, p, idle, before)
	if err != nil {
		return m, err
	}

	worker.ReleaseAll(held[:p.Names])
	clear(held[:p.Names])
	m, err = r.measure(ctx, p, workers, nil)
	m.addAudience(idle, waiting)
	return m, err
}

// openBystander returns a client for the driver whose locks keep out a library's.
func openBystander(library locks.Library, job worker.Job) (locks.Locker, error) {
	url, err := asBystander(job.URL)
	if err != nil {
		return nil, err
	}
	if library.Kind == locks.JavaPeer { // ours shares its locks with Redisson
		if library, err = locks.Find(locks.Actorlock); err != nil {
			return nil, err
		}
	}
	settings := job.Settings()
	settings.URLs = []string{url}
	return library.Open(settings)
}

// settle returns the server's audience once it has a subscription for each name and has stopped changing.
// Both idle and before were read before the workers began.
//
// In any library but ours each waiter tries before it waits. Those tries must be over, or the window would
// charge them to its releases. A lull alone does not show that, since a busy machine has lulls too.
func (r *Rig) settle(ctx context.Context, p Plan, idle audience, before work) (audience, error) {
	var last audience
	var lastWork work
	for {
		done, errWork := r.workAt(ctx, time.Now().Add(100*time.Millisecond))
		current, err := r.servers.audience(ctx)
		if err := errors.Join(errWork, err); err != nil {
			return current, err
		}
		if current.rejected > idle.rejected {
			return current, r.servers[0].full()
		}
		tried := done.scripts-before.scripts >= float64(p.Waiters()) && done.scripts == lastWork.scripts
		quiet := p.Library.Kind == locks.Ours || tried
		if quiet && current == last && current.subscriptions >= idle.subscriptions+p.Names+p.Parked {
			return current, nil
		}
		last, lastWork = current, done
	}
}

// stretch lengthens a trial of the study so that its window is typical.
func stretch(p Plan) Plan {
	// It must see several handovers, though a process keeps the lock for a turn of ten round trips.
	p.Duration = max(p.Duration, 8*(p.Hold+24*p.Delay))
	if p.Library.Name == locks.PerGoroutine {
		// Each release sends every goroutine to Redis, and the window must see several releases.
		herd := time.Duration(p.Processes*p.Goroutines) * 100 * time.Microsecond
		p.Warmup, p.Duration = max(p.Warmup, herd), max(p.Duration, 4*herd)
	}
	if p.Library.Kind == locks.Ours && p.Parked > 0 {
		// Our waiters ask Redis again about once a second, and at first all at about the same time.
		// A short window could fall between two such waves, or on one.
		p.Warmup = max(p.Warmup, time.Second)
		p.Duration = max(p.Duration, 2*time.Second)
	}
	return p
}
