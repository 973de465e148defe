package actors

import (
	"log/slog"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/actorlock/actorlock/actors/internal/lock"
)

// maxSpareProtoProcesses is enough for the names that a busy process has in use at once.
const maxSpareProtoProcesses = 1024

// usualEffects is for how many effects a protoProcess keeps room. A step that answers a whole
// queue needs more, and that is given back.
const usualEffects = 8

// system returns the actor system, which all registries share. It has no goroutine, so it needs no shutdown.
var system = sync.OnceValue(func() *actor.ActorSystem {
	s := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger {
		return slog.New(slog.DiscardHandler)
	}))
	// Keep only the first bucket of protoactor's table of processes. With more, it computes a negative
	// index on 32-bit platforms. The one that stays is itself sharded; the rest took 2.8 MiB.
	pids := s.ProcessRegistry.LocalPIDs
	pids.LocalPIDs = append(pids.LocalPIDs[:0:0], pids.LocalPIDs[0])
	return s
})

// A protoProcess is the protoactor process in which a lockActor runs. To spawn and stop
// one costs as much as all the rest of an uncontended lock, so it serves one name
// after another. A retired lockActor takes no more events, so none can reach the next.
//
// Registry.mu is held while it changes tenant. In between, lock and effects are the tenant's.
type protoProcess struct {
	pid     *actor.PID // its address in protoactor
	mailbox mailbox
	tenant  *lockActor    // the actor that it serves; nil while it is spare
	lock    lock.Lock     // the tenant's. It is here so that a new name allocates none.
	effects []lock.Effect // of the event at hand. It is empty between events.
}

// Receive implements actor.Actor. It ignores protoactor's own messages.
func (p *protoProcess) Receive(ctx actor.Context) {
	if e, ok := ctx.Message().(lock.Event); ok {
		p.tenant.receive(e)
	}
}

// clearEffects empties effects, and keeps its room unless that is unusually large.
func (p *protoProcess) clearEffects() {
	p.effects = p.effects[:0]
	if cap(p.effects) > usualEffects {
		p.effects = nil
	}
}

// A protoProcessPool has the spare protoProcesses of one registry. Registry.mu guards it.
//
// It is not global, since a goroutine that is still in a process's mailbox could then run an
// event from another synctest bubble.
type protoProcessPool struct {
	spares []*protoProcess // at most maxSpareProtoProcesses

	// props tell protoactor how to make a process. They are large, so one set serves all. It is
	// nil until the first spawn.
	props *actor.Props
	// spawning is the process that props hand to protoactor, since they take no arguments.
	// It is nil outside spawn.
	spawning *protoProcess
}

// take returns a spare or new process, which then serves tenant.
func (pool *protoProcessPool) take(tenant *lockActor) *protoProcess {
	var p *protoProcess
	if n := len(pool.spares); n > 0 {
		p = pool.spares[n-1]
		pool.spares = pool.spares[:n-1]
	} else {
		p = pool.spawn()
	}
	p.tenant = tenant
	return p
}

func (pool *protoProcessPool) spawn() *protoProcess {
	if pool.props == nil {
		pool.props = actor.PropsFromProducer(
			func() actor.Actor { return pool.spawning },
			actor.WithMailbox(func() actor.Mailbox { return &pool.spawning.mailbox }),
		)
	}
	p := &protoProcess{}
	pool.spawning = p
	p.pid = system().Root.Spawn(pool.props)
	pool.spawning = nil
	return p
}

// put takes back a process whose tenant has retired, or stops it if there are enough spares.
func (pool *protoProcessPool) put(p *protoProcess) {
	p.tenant = nil
	p.lock = lock.Lock{}
	if len(pool.spares) < maxSpareProtoProcesses {
		pool.spares = append(pool.spares, p)
	} else {
		system().Root.Stop(p.pid)
	}
}

// close stops the spare processes.
func (pool *protoProcessPool) close() {
	for _, p := range pool.spares {
		system().Root.Stop(p.pid)
	}
	pool.spares = nil
}
