package link

import (
	"context"
	"time"

	"github.com/redis/rueidis"
)

// askNextAfter keeps a silent address from holding up those behind it.
const askNextAfter = 100 * time.Millisecond

// first returns the first answer that ask gets from any of addrs, or else the
// first error. It moves on to the next address when one fails or is slow, and
// hands any later answers to discard.
func first[T any](ctx context.Context, g *goroutines, addrs []string, ask func(context.Context, string) (T, error), discard func(T)) (none T, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		value T
		err   error
	}
	answers := make(chan answer)
	for due := 0; len(addrs) > 0 || due > 0; {
		var slow <-chan time.Time
		if len(addrs) > 0 {
			addr := addrs[0]
			addrs, due, slow = addrs[1:], due+1, time.After(askNextAfter)
			started := g.start(func() {
				value, err := ask(ctx, addr)
				select {
				case answers <- answer{value, err}:
				case <-ctx.Done():
					if err == nil {
						discard(value)
					}
				}
			})
			if !started {
				return none, errClosed
			}
		}
		select {
		case a := <-answers:
			if a.err == nil {
				return a.value, nil
			}
			if due--; err == nil {
				err = a.err
			}
		case <-slow:
		case <-ctx.Done():
			return none, ctx.Err()
		}
	}
	if err == nil {
		err = rueidis.ErrNoAddr
	}
	return none, err
}
