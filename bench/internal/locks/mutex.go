package locks

import (
	"context"
	"sync"
)

// behindMutex is what a careful user would write: of a process's goroutines, only one at a time
// asks Redis for a name.
func behindMutex(peer Library) Library {
	return Library{
		Name:       peer.Name + "+mutex",
		About:      peer.Name + " behind a sync.Mutex for each name",
		Kind:       peer.Kind,
		QuickRetry: peer.QuickRetry,
		Redlock:    peer.Redlock,
		ForRedlock: peer.ForRedlock,
		OwnKeys:    peer.OwnKeys,
		Pipelined:  peer.Pipelined,
		LocalMutex: true,
		Open: func(s Settings) (Locker, error) {
			inner, err := peer.Open(s)
			return &mutexLocker{Locker: inner, gates: map[string]*gate{}}, err
		},
	}
}

type mutexLocker struct {
	Locker
	mu    sync.Mutex
	gates map[string]*gate
}

type gate struct {
	locker *mutexLocker
	name   string
	users  int // guarded by the locker's mutex

	mu   sync.Mutex
	held Held
}

func (l *mutexLocker) Lock(ctx context.Context, name string) (Held, error) {
	l.mu.Lock()
	g := l.gates[name]
	if g == nil {
		g = &gate{locker: l, name: name}
		l.gates[name] = g
	}
	g.users++
	l.mu.Unlock()

	g.mu.Lock()
	err := ctx.Err()
	if err == nil {
		g.held, err = l.Locker.Lock(ctx, name)
	}
	if err != nil {
		g.leave()
		return nil, err
	}
	return g, nil
}

func (g *gate) Unlock() error {
	defer g.leave()
	return g.held.Unlock()
}

func (g *gate) leave() {
	g.mu.Unlock()
	g.locker.mu.Lock()
	defer g.locker.mu.Unlock()
	if g.users--; g.users == 0 {
		delete(g.locker.gates, g.name)
	}
}
