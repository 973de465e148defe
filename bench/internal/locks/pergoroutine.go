package locks

import "context"

// perGoroutine is the plain way to wait with go-redis, where each Subscribe opens a connection.
type perGoroutine struct{ *broadcast }

func openPerGoroutine(s Settings) (Locker, error) {
	b, err := openBroadcast(s)
	return perGoroutine{b}, err
}

func (l perGoroutine) Lock(ctx context.Context, name string) (Held, error) {
	if held, err := l.try(ctx, name); held != nil || err != nil {
		return held, err
	}
	subscription := l.Subscribe(ctx, name)
	unsubscribe := func() { _ = subscription.Close() }
	defer unsubscribe()
	defer context.AfterFunc(ctx, unsubscribe)() // Receive does not watch ctx

	for {
		// The first to arrive is the confirmation, which covers a release that came before it.
		if _, err := subscription.Receive(ctx); err != nil {
			return nil, err
		}
		if held, err := l.try(ctx, name); held != nil || err != nil {
			return held, err
		}
	}
}
