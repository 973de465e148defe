package actors

import (
	"log/slog"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/actorlock/actorlock/actors/internal/lock"
)

// maxSpareProtoProcesses is enough for the names that a busy process has in use at once.
const maxSpareProtoProcesses = 1024

// usualEffects is the most room that a protoProcess keeps. A step that answers a whole queue needs more.
const usualEffects = 8

// system is shared by all registries. It has no goroutine, so it needs no shutdown.
var system = sync.OnceValue(func() *actor.ActorSystem {
	s := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger {
		return slog.New(slog.DiscardHandler)
	}))
	// With more than one bucket, protoactor computes a negative index on 32-bit
	// platforms. The one that stays is itself sharded; the rest took 2.8 MiB.
	pids := s.ProcessRegistry.LocalPIDs
	pids.LocalPIDs = append(pids.LocalPIDs[:0:0], pids.LocalPIDs[0])
	return s
})

// A protoProcess is the protoactor process in which a lockActor runs. To spawn and stop
// one costs as much as all the rest of an uncontended lock, so it serves one name
// after another. A retired lockActor takes no more events, so none can reach the next.
type protoProcess struct {
	pid     *actor.PID
	mailbox mailbox
	tenant  *lockActor
	lock    lock.Lock     // the tenant's. It is here so that a new name allocates none.
	effects []lock.Effect // room for those of one step
}

// Receive implements actor.Actor.
func (s *protoProcess) Receive(ctx actor.Context) {
	if e, ok := ctx.Message().(lock.Event); ok {
		s.tenant.receive(e)
	}
}

// A protoProcessPool is not global, since a goroutine that is still in a protoProcess's mailbox
// could then run an event from another synctest bubble. Registry.mu guards it.
type protoProcessPool struct {
	spares []*protoProcess

	// protoactor's props take no arguments and are large, so one set serves all.
	props *actor.Props
	next  *protoProcess
}

func (p *protoProcessPool) take(tenant *lockActor) (s *protoProcess) {
	if n := len(p.spares); n > 0 {
		s, p.spares = p.spares[n-1], p.spares[:n-1]
	} else {
		s = p.spawn()
	}
	s.tenant = tenant
	return s
}

func (p *protoProcessPool) spawn() *protoProcess {
	if p.props == nil {
		p.props = actor.PropsFromProducer(
			func() actor.Actor { return p.next },
			actor.WithMailbox(func() actor.Mailbox { return &p.next.mailbox }),
		)
	}
	s := &protoProcess{}
	p.next = s
	s.pid, p.next = system().Root.Spawn(p.props), nil
	return s
}

func (p *protoProcessPool) give(s *protoProcess) {
	if s.tenant, s.lock = nil, (lock.Lock{}); len(p.spares) < maxSpareProtoProcesses {
		p.spares = append(p.spares, s)
	} else {
		system().Root.Stop(s.pid)
	}
}

func (p *protoProcessPool) close() {
	for _, s := range p.spares {
		system().Root.Stop(s.pid)
	}
	p.spares = nil
}
