package locks

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

var (
	takeScript = redis.NewScript(`
		if redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2]) then
		  return 1
		end
		return 0`)
	freeScript = redis.NewScript(`
		if redis.call('GET', KEYS[1]) ~= ARGV[1] then
		  return 0
		end
		redis.call('DEL', KEYS[1])
		redis.call('PUBLISH', KEYS[1], '0')
		return 1`)
)

// A broadcast lock announces each release on a channel of the lock's name. It is the common part
// of the fan-out study's two models, which handle no faults: a waiter relies on its message.
type broadcast struct {
	redis.UniversalClient
	lease time.Duration
}

func openBroadcast(s Settings) (*broadcast, error) {
	client, err := dialGoRedis(s, s.URLs[0])
	return &broadcast{client, cmp.Or(s.Lease, 30*time.Second)}, err
}

// try returns nil if the lock is taken.
func (b *broadcast) try(ctx context.Context, name string) (Held, error) {
	owner := rand.Text()
	got, err := takeScript.Run(ctx, b, []string{name}, owner, b.lease.Milliseconds()).Bool()
	if !got {
		return nil, err
	}
	return &broadcastHeld{b, name, owner}, nil
}

type broadcastHeld struct {
	lock        *broadcast
	name, owner string
}

func (h *broadcastHeld) Unlock() error {
	freed, err := freeScript.Run(context.Background(), h.lock, []string{h.name}, h.owner).Bool()
	if err == nil && !freed {
		return errors.New("the lock had expired")
	}
	return err
}
