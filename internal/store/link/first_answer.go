package link

import (
	"cmp"
	"context"
	"time"

	"github.com/redis/rueidis"
)

// askNextAfter keeps a silent address from holding up those behind it.
const askNextAfter = 100 * time.Millisecond

// first returns the first answer that ask gets from any of addrs, or else the first
// error. It moves on to the next address when one fails or is slow. Once it has
// returned, the context of each ask has ended, and late answers go to discard.
func firstAnswer[T any](ctx context.Context, l *Link, addrs []string, ask func(context.Context, string) (T, error), discard func(T)) (none T, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers, failures := make(chan T), make(chan error, len(addrs))
	for due := 0; len(addrs) > 0 || due > 0; {
		var slow <-chan time.Time
		if len(addrs) > 0 {
			addr := addrs[0]
			addrs, due, slow = addrs[1:], due+1, time.After(askNextAfter)
			started := l.Go(func() {
				if value, err := ask(ctx, addr); err != nil {
					failures <- err
				} else if !offer(ctx, answers, value) {
					discard(value)
				}
			})
			if !started {
				return none, errClosed
			}
		}
		select {
		case value := <-answers:
			return value, nil
		case failure := <-failures:
			due, err = due-1, cmp.Or(err, failure)
		case <-slow:
		case <-ctx.Done():
			return none, ctx.Err()
		}
	}
	return none, cmp.Or(err, rueidis.ErrNoAddr)
}

// offer sends value, and reports false if ctx ends first.
func offer[T any](ctx context.Context, to chan<- T, value T) bool {
	select {
	case to <- value:
		return true
	case <-ctx.Done():
		return false
	}
}
