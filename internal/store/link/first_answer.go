package link

import (
	"cmp"
	"context"
	"time"

	"github.com/redis/rueidis"
)

// askNextAfter keeps a silent address from holding up those behind it.
const askNextAfter = 100 * time.Millisecond

// firstAnswer returns the first answer that ask gets from any of addrs, or else the first
// error. It moves on to the next address when one fails or is slow. Once it has
// returned, the context of each ask has ended, and late answers are dropped.
func firstAnswer[T any](
	ctx context.Context, l *Link, addrs []string, ask func(ctx context.Context, addr string) (T, error),
) (T, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan T)
	failures := make(chan error, len(addrs))

	var none T
	var firstFailure error
	awaited := 0
	for len(addrs) > 0 || awaited > 0 {
		var slow <-chan time.Time
		if len(addrs) > 0 {
			addr := addrs[0]
			addrs = addrs[1:]
			awaited++
			slow = time.After(askNextAfter)
			started := l.Go(func() {
				value, err := ask(ctx, addr)
				if err != nil {
					failures <- err
					return
				}
				offer(ctx, answers, value)
			})
			if !started {
				return none, errClosed
			}
		}
		select {
		case value := <-answers:
			return value, nil
		case failure := <-failures:
			awaited--
			firstFailure = cmp.Or(firstFailure, failure)
		case <-slow:
		case <-ctx.Done():
			return none, ctx.Err()
		}
	}
	return none, cmp.Or(firstFailure, rueidis.ErrNoAddr)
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
