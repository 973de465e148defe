package locks

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/actorlock/actorlock/bench/internal/workload"
	"github.com/actorlock/actorlock/manager"
)

func ourLibraries() []Library {
	return []Library{
		{Name: Actorlock, About: "the zero Config", Open: openActorlock(0), Renews: true, Groups: true},
		{Name: Fixed, About: "WithFixedLease(30s)", Open: openActorlock(0, manager.WithFixedLease(30*time.Second)), Groups: true},
		{Name: Mixed, About: "WithFixedLease, with a new lease of 10 to 11 s for each call", Open: openMixed, Versus: Fixed},
		{Name: Fenced, About: "WithFence()", Open: openActorlock(0, manager.WithFence()), Renews: true, Groups: true},
		{Name: Shared, About: "WithShared() for the calls that read", Mode: ReadWrite, Open: openReadWrite, Versus: Actorlock},
		{Name: Limited, About: "WithLimit(n)", Mode: Semaphore, Open: openSemaphore},
		{Name: NoTurn, About: "a negative Config.Turn: no local handoff", Open: openActorlock(-1), Renews: true, Groups: true, LocalMutex: true},
	}
}

type actorlock struct {
	manager *manager.Manager
	options []manager.Option
}

func openActorlock(turn time.Duration, options ...manager.Option) func(Settings) (Locker, error) {
	return func(s Settings) (Locker, error) { return dialActorlock(s, turn, options...) }
}

func dialActorlock(s Settings, turn time.Duration, options ...manager.Option) (*actorlock, error) {
	cfg := manager.Config{Lease: s.Lease, Turn: turn, Replicas: s.Replicas, ClientOption: s.applyToRueidis}
	var m *manager.Manager
	var err error
	if s.On == workload.Redlock {
		m, err = manager.OpenRedlock(s.URLs, cfg)
	} else {
		m, err = manager.Open(s.URLs[0], cfg)
	}
	if err != nil {
		return nil, err
	}
	l := &actorlock{m, options}
	if err := m.Ping(context.Background()); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *actorlock) Lock(ctx context.Context, name string) (Held, error) {
	return l.manager.Lock(ctx, name, l.options...)
}

func (l *actorlock) LockAll(ctx context.Context, names []string) (Held, error) {
	return l.manager.LockAll(ctx, names, l.options...)
}

func (l *actorlock) LockAny(ctx context.Context, names []string) (Named, error) {
	return l.manager.LockAny(ctx, names, l.options...)
}

func (l *actorlock) TryLockAny(ctx context.Context, names []string) (Named, error) {
	return l.manager.LockAny(ctx, names, append([]manager.Option{manager.WithWait(0)}, l.options...)...)
}

func (l *actorlock) Watch(name string, first chan<- error) {
	for _, err := range l.manager.Watch(context.Background(), name) {
		if first != nil {
			first <- err
			first = nil
		}
	}
}

func (l *actorlock) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return l.manager.Close(ctx)
}

type mixedLeases struct{ *actorlock }

func openMixed(s Settings) (Locker, error) {
	l, err := dialActorlock(s, 0)
	return mixedLeases{l}, err
}

func (l mixedLeases) Lock(ctx context.Context, name string) (Held, error) {
	return l.manager.Lock(ctx, name, manager.WithFixedLease(10*time.Second+rand.N(time.Second)))
}
