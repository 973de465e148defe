// Package released tests the current tree against the commits in .ci/releases, which users already run.
//
//	go -C bench test -tags released ./rig/released
//
// The tests build the peer command once in each tree, and drive each build through a [Service].
// So this file may use only what the first release offers, service_format2.go what the second does,
// and service_format3.go what the third does.
package released

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/manager"
)

// A Service offers one manager to another process, through net/rpc.
type Service struct {
	locks  *manager.Manager
	lastID atomic.Int64
	holds  sync.Map // *manager.Hold by Grant.ID
}

// None stands for an argument or a reply that a method does not have.
type None bool

// Settings are the part of [manager.Config] that the tests vary, and where Redis is.
type Settings struct {
	URLs     []string // more than one means Redlock
	Prefix   string
	Recheck  time.Duration
	Replicas int
}

// Open returns a manager with these settings.
func (s Settings) Open() (*manager.Manager, error) {
	cfg := manager.Config{Prefix: s.Prefix, Recheck: s.Recheck, Replicas: s.Replicas}
	if len(s.URLs) > 1 {
		return manager.OpenRedlock(s.URLs, cfg)
	}
	return manager.Open(s.URLs[0], cfg)
}

// A Request is a call to Lock, or to LockAll if it has other names, or to LockAny if it has a pool.
type Request struct {
	Name    string
	Others  []string
	Pool    []string
	Wait    time.Duration
	Fixed   time.Duration
	Renewed time.Duration
	MinHold time.Duration
	Fence   bool
	Kind
}

// A Kind is the part of a request that format 1 does not have.
type Kind struct {
	Shared        bool
	Limit, Weight int
	Note          string
	Ticket        string // makes it a call to Resume
}

func (r Request) options() []manager.Option {
	opts := []manager.Option{manager.WithWait(r.Wait), manager.WithMinHold(r.MinHold)}
	if r.Fixed > 0 {
		opts = append(opts, manager.WithFixedLease(r.Fixed))
	}
	if r.Renewed > 0 {
		opts = append(opts, manager.WithRenewedLease(r.Renewed))
	}
	if r.Fence {
		opts = append(opts, manager.WithFence())
	}
	return opts
}

// A Grant names a hold.
type Grant struct {
	ID, Token int64
	At        time.Time
}

// A Revocation is a call to Revoke.
type Revocation struct{ Name, Owner string }

// An Awaited is a call to Watch, which ends once the lock has that note.
type Awaited struct {
	Name, Note string
	Wait       time.Duration
}

// An Extension is a call on a hold that takes a duration, such as Extend.
type Extension struct {
	Grant Grant
	For   time.Duration
}

// Open must be the first call. It replies with the mark that starts this process's owners.
func (s *Service) Open(settings Settings, process *string) (err error) {
	if s.locks, err = settings.Open(); err != nil {
		return err
	}
	*process = s.locks.Stats().Process
	return named(s.locks.Ping(context.Background()))
}

func (s *Service) Lock(r Request, g *Grant) error {
	if len(r.Others) > 0 {
		return s.keep(g)(s.locks.LockAll(context.Background(), append(r.Others, r.Name), r.options()...))
	}
	return s.keep(g)(s.locks.Lock(context.Background(), r.Name, r.options()...))
}

// keep returns a function that takes the outcome of a call, and names its hold in g.
func (s *Service) keep(g *Grant) func(*manager.Hold, error) error {
	return func(hold *manager.Hold, err error) error {
		if err != nil {
			return named(err)
		}
		*g = Grant{ID: s.lastID.Add(1), Token: hold.Fence(), At: time.Now()}
		s.holds.Store(g.ID, hold)
		return nil
	}
}

func (s *Service) Err(g Grant, _ *None) error { return named(s.hold(g).Err()) }

func (s *Service) Extend(e Extension, _ *None) error {
	return named(s.hold(e.Grant).Extend(context.Background(), e.For))
}

func (s *Service) Unlock(g Grant, _ *None) error { return named(s.hold(g).Unlock()) }

func (s *Service) Status(name string, status *manager.Status) (err error) {
	*status, err = s.locks.Status(context.Background(), name)
	return named(err)
}

func (s *Service) ForceUnlock(name string, removed *bool) (err error) {
	*removed, err = s.locks.ForceUnlock(context.Background(), name)
	return named(err)
}

func (s *Service) Close(limit time.Duration, _ *None) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return named(s.locks.Close(ctx))
}

func (s *Service) hold(g Grant) *manager.Hold {
	hold, _ := s.holds.Load(g.ID)
	return hold.(*manager.Hold)
}

// Only the text of an error crosses to the other process, so it starts with one of these.
const (
	NotAcquired = "[ErrNotAcquired]"
	Lost        = "[ErrLost]"
	Invalid     = "[ErrInvalid]"
)

func named(err error) error {
	switch {
	case errors.Is(err, manager.ErrNotAcquired):
		return fmt.Errorf("%s %w", NotAcquired, err)
	case errors.Is(err, manager.ErrLost):
		return fmt.Errorf("%s %w", Lost, err)
	case errors.Is(err, manager.ErrInvalid):
		return fmt.Errorf("%s %w", Invalid, err)
	}
	return err
}
