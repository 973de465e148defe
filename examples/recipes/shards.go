package recipes

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/actorlock/actorlock/manager"
)

const (
	members        = "shards:members" // the read lock that each process holds, in order to be counted
	rebalanceEvery = time.Second
	shardWait      = 2 * time.Second // Config.Timeout, so that one frozen server of a Cluster cannot use it up
)

// ShareShards serves this process's share of the shards, until ctx ends or m is closed.
// Call it once in each process. serve must return when its context ends.
func ShareShards(ctx context.Context, m *manager.Manager, shards []string, serve func(ctx context.Context, shard string)) {
	s := share{m: m, shards: shards, serve: serve}
	for {
		err := m.Do(ctx, members, s.keep, manager.WithShared())
		if ctx.Err() != nil || errors.Is(err, manager.ErrClosed) {
			return
		}
		slog.Warn("serving no shards; joining again", "err", err)
		sleep(ctx, rebalanceEvery)
	}
}

// A share is the shards that one process serves.
type share struct {
	m      *manager.Manager
	shards []string // the names of all shards, in all processes
	serve  func(ctx context.Context, shard string)
	mine   []*servedShard // those that this process has taken, oldest first; some may have ended since
}

// keep serves shards for as long as this process is a member.
func (s *share) keep(ctx context.Context) error {
	for ctx.Err() == nil {
		err := s.rebalance(ctx)
		if err != nil && ctx.Err() == nil && !errors.Is(err, manager.ErrNotAcquired) {
			slog.Warn("cannot rebalance the shards", "err", err)
		}
		sleep(ctx, rebalanceEvery)
	}
	for _, shard := range s.mine {
		shard.stop()
	}
	return context.Cause(ctx)
}

func (s *share) rebalance(ctx context.Context) error {
	status, err := s.m.Status(ctx, members)
	if err != nil {
		return err
	}
	processes := max(status.Sharers, 1)
	quota := (len(s.shards) + processes - 1) / processes // rounded up, so that no shard is left over

	s.mine = slices.DeleteFunc(s.mine, (*servedShard).ended)
	for _, shard := range s.mine[min(quota, len(s.mine)):] {
		if isClosed(shard.hold.Wanted()) { // until someone asks for it, it is better served here
			shard.stop()
		}
	}
	for len(s.mine) < quota {
		hold, err := s.m.LockAny(ctx, s.shards, manager.WithWait(shardWait))
		if err != nil {
			return err
		}
		s.mine = append(s.mine, s.start(hold))
	}
	return nil
}

// A servedShard is a goroutine that serves one shard, and then unlocks it.
type servedShard struct {
	hold   *manager.Hold
	cancel context.CancelFunc // asks the goroutine to end
	done   chan struct{}      // is closed once it has unlocked
}

// start serves the shard that hold is for, on a goroutine of its own.
func (s *share) start(hold *manager.Hold) *servedShard {
	ctx, cancel := context.WithCancel(hold.Context())
	shard := &servedShard{hold: hold, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(shard.done)
		s.serve(ctx, hold.Name())
		_ = hold.Unlock() // the manager logs a loss, and retries a release
	}()
	return shard
}

// stop returns once serve has returned, and the shard is unlocked.
func (s *servedShard) stop() {
	s.cancel()
	<-s.done
}

func (s *servedShard) ended() bool { return isClosed(s.done) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
