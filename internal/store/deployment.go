package store

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/scripts"
)

// A Deployment is a Store on one standalone server, Sentinel group or Cluster.
type Deployment struct {
	cfg    Config
	dial   func() (rueidis.Client, error)
	hangUp func(rueidis.Client)
	vet    func(context.Context, *session) error // may refuse a new session

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup

	session    atomic.Pointer[session]
	subscriber *subscriber

	mu      sync.Mutex
	attempt *attempt
	waits   map[string]chan struct{} // by primary: a place for each connection that may be in WAIT
}

func newDeployment(cfg Config, dial func() (rueidis.Client, error), hangUp func(rueidis.Client)) *Deployment {
	d := &Deployment{cfg: cfg, dial: dial, hangUp: hangUp, waits: map[string]chan struct{}{}}
	d.ctx, d.cancel = context.WithCancel(context.Background())
	d.subscriber = newSubscriber(d)
	return d
}

// Do implements Store.
func (d *Deployment) Do(ctx context.Context, req Request) (Reply, error) {
	s, err := d.connect(ctx)
	if err != nil {
		return Reply{}, err
	}
	cmd, err := s.encode(d.cfg.Process, req)
	if err != nil {
		return Reply{}, err
	}
	if d.cfg.Replicas > 0 && req.Op != Release {
		return d.doConfirmed(ctx, s, req, cmd)
	}
	return decode(req.Op, cmd.run(ctx, s))
}

// Watch implements Store.
func (d *Deployment) Watch(key string, channel Channel, wake func()) (stop func()) {
	if channel == Redisson {
		return d.subscriber.watch(scripts.RedissonChannel(key), channel, wake)
	}
	return d.subscriber.watch(scripts.WakeChannel(key, d.cfg.Process), channel, wake)
}

// Status implements Store.
func (d *Deployment) Status(ctx context.Context, key string) (Status, error) {
	s, err := d.connect(ctx)
	if err != nil {
		return Status{}, err
	}
	fields, err := s.queueCommand(scripts.Status, key, 0).run(ctx, s).ToArray()
	if err != nil {
		return Status{}, classify(err)
	}
	if len(fields) != 3 {
		return Status{}, errReply
	}
	// The script's types are fixed, so these cannot fail.
	owner, _ := fields[0].ToString()
	ttl, _ := fields[1].AsInt64()
	waiting, _ := fields[2].AsInt64()
	switch ttl {
	case -1:
		return Status{}, errNotALock
	case -2:
		return Status{Waiting: int(waiting)}, nil
	}
	return Status{Locked: true, Owner: owner, TTL: time.Duration(ttl) * time.Millisecond, Waiting: int(waiting)}, nil
}

// ForceUnlock implements Store. It looks first, so that a late or repeated
// command cannot remove the next holder.
func (d *Deployment) ForceUnlock(ctx context.Context, key string) (Status, error) {
	seen, err := d.Status(ctx, key)
	if err != nil {
		return Status{}, err
	}
	return d.remove(ctx, key, seen)
}

// remove deletes the key if its holder is still the one that Status saw.
func (d *Deployment) remove(ctx context.Context, key string, seen Status) (Status, error) {
	if !seen.Locked {
		return Status{}, nil
	}
	s := d.session.Load()
	removed, err := s.queueCommand(scripts.Force, key, 0, seen.Owner).run(ctx, s).AsBool()
	if !removed {
		return Status{}, classify(err)
	}
	return seen, nil
}

// Ping implements Store. On a Cluster it asks every primary.
func (d *Deployment) Ping(ctx context.Context) error {
	s, err := d.connect(ctx)
	if err != nil {
		return err
	}
	primaries, err := s.primaries(ctx)
	if err != nil {
		return classify(err)
	}
	for _, node := range primaries {
		if err := node.Do(ctx, node.B().Ping().Build()).Error(); err != nil {
			return classify(fmt.Errorf("%s: %w", node.addr, err))
		}
	}
	return nil
}

// Close implements Store.
func (d *Deployment) Close() {
	d.mu.Lock()
	d.cancel()
	d.mu.Unlock()
	d.subscriber.close()
	d.workers.Wait()
	if s := d.session.Load(); s != nil {
		d.hangUp(s.Client)
	}
}
