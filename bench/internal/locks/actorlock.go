package locks

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/manager"
)

func ourLibraries() []Library {
	return []Library{
		{Name: Actorlock, About: "the zero Config", Kind: Ours, Open: openActorlock(0), Renews: true},
		{Name: Fixed, About: "WithFixedLease(30s)", Kind: Ours, Open: openActorlock(0, manager.WithFixedLease(30*time.Second))},
		{Name: Fenced, About: "WithFence()", Kind: Ours, Open: openActorlock(0, manager.WithFence()), Renews: true},
		{Name: NoTurn, About: "a negative Config.Turn: no local handoff", Kind: Ours, Open: openActorlock(-1), Renews: true, LocalMutex: true},
	}
}

type actorlock struct {
	manager *manager.Manager
	options []manager.Option
}

func openActorlock(turn time.Duration, options ...manager.Option) func(Settings) (Locker, error) {
	return func(s Settings) (Locker, error) {
		cfg := manager.Config{Lease: s.Lease, Turn: turn}
		if s.Messages != nil {
			target, err := redis.ParseURL(s.URL)
			if err != nil {
				return nil, err
			}
			dial := s.Messages.dialer(target)
			cfg.ClientOption = func(o *rueidis.ClientOption) {
				o.DialCtxFn = func(ctx context.Context, addr string, _ *net.Dialer, _ *tls.Config) (net.Conn, error) {
					return dial(ctx, target.Network, addr)
				}
			}
		}
		m, err := manager.Open(s.URL, cfg)
		if err != nil {
			return nil, err
		}
		l := &actorlock{m, options}
		if err := m.Ping(context.Background()); err != nil {
			return nil, errors.Join(err, l.Close())
		}
		return l, nil
	}
}

func (l *actorlock) Lock(ctx context.Context, name string) (Held, error) {
	return l.manager.Lock(ctx, name, l.options...)
}

func (l *actorlock) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return l.manager.Close(ctx)
}
