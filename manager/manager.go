// Package manager provides locks in Redis, so that only one goroutine in all of your
// processes works on a thing at a time.
//
//	m, err := manager.Open("redis://localhost:6379", manager.Config{})
//	...
//	err = m.Do(ctx, "stock:42", func(ctx context.Context) error {
//		return sell(ctx) // ctx ends if the lock is lost
//	})
//
// A lock has a lease, which the manager renews for as long as the lock is held. If the
// holder's process crashes, the lease runs out and the next caller gets the lock. A holder
// that cannot renew in time loses the lock, and its context ends. Work that a pause could
// carry past that moment needs a fencing token: see [Hold.Fence].
//
// Make one [Manager] for the whole process, and close it when you shut down. Its callers
// queue for a name in memory, in order of arrival, and share their calls to Redis.
// Processes take turns. An exclusive lock has the same form in Redis as Redisson's, so Go
// and Java programs exclude each other.
//
// # Other kinds of lock
//
// The same calls take a read-write lock or a semaphore:
//
//	m.Do(ctx, "config", read, manager.WithShared())  // beside other readers
//	m.Do(ctx, "config", write)                       // alone
//	m.Do(ctx, "vendor", call, manager.WithLimit(10)) // ten at a time, in all processes
//
// [Manager.Lock] returns a [Hold] that you unlock yourself, and a [Locker] fits interfaces
// that unlock by name. [Manager.LockAll] takes several names together, and
// [Manager.LockAny] takes one name of a pool. [Hold.Transfer] lets another process finish
// the work under the same lock.
//
// # Looking at locks
//
// [Manager.List] and [Manager.Parties] show what is held and by whom, and [WithNote] lets a
// holder say why. [Manager.Watch] follows a lock as it changes hands, and [Manager.Revoke]
// breaks one that is stuck.
//
// # Names and errors
//
// A name is any non-empty string of up to 4 KiB. Every error of a call is an
// [*Error] that matches, with [errors.Is], one of the Err variables or the
// error of the caller's context. Only a bug in this package, which is logged
// with its stack, gives an error that matches none.
package manager

import (
	"context"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/actors"
	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/logqueue"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/deployment"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/internal/store/quorum"
	"github.com/actorlock/actorlock/scripts"
)

// A Manager takes and keeps locks. It is safe for concurrent use. Two managers
// behave as two processes do.
type Manager struct {
	cfg       Config
	process   string
	redlock   bool
	store     store.Store
	actors    *actors.Registry
	lookouts  *lookouts
	pools     pools
	roster    *roster
	log       *logqueue.Queue
	telemetry telemetry

	closing      context.Context // ends as soon as Close is called
	beginClosing context.CancelFunc

	born      time.Time
	graces    context.Context // ends when Close allows Do's functions no more grace
	endGraces context.CancelFunc
}

// lastLines is how long Close waits for the log handler.
const lastLines = 250 * time.Millisecond

// opened is false for a nil or zero Manager.
func (m *Manager) opened() bool { return m != nil && m.actors != nil }

// check refuses the receiver and the context that no call can work with.
func (m *Manager) check(ctx context.Context) error {
	if !m.opened() {
		return errs.Invalidf("the Manager is nil, or did not come from Open, OpenRedlock or New")
	}
	return checkContext(ctx)
}

// Open returns a manager for a standalone server, a Sentinel group or a Cluster:
//
//	localhost:6379
//	redis://user:password@localhost:6379/2
//	rediss://node1:6379?addr=node2:6379
//	redis://sentinel1:26379?master_set=main&addr=sentinel2:26379
//
// Like sql.Open it only checks its arguments, and connects when it must. Call
// [Manager.Ping] to see that Redis is there.
func Open(url string, cfg Config) (*Manager, error) {
	return build(cfg, func(m *Manager) (store.Store, error) { return deployment.Open(url, m.linkConfig()) })
}

// OpenRedlock returns a manager that holds each lock on a majority of three or
// more independent standalone servers, so that it survives the loss of the rest.
func OpenRedlock(urls []string, cfg Config) (*Manager, error) {
	return build(cfg, func(m *Manager) (store.Store, error) { return quorum.Open(urls, m.cfg.Lease, m.linkConfig()) })
}

// New returns a manager that uses client. The caller closes client, after the
// manager. Config.ClientOption does not apply.
//
// A Sentinel client is [ErrInvalid], since it can lead to a primary that has been
// replaced. Give [Open] the sentinels' URL instead.
func New(client rueidis.Client, cfg Config) (*Manager, error) {
	return build(cfg, func(m *Manager) (store.Store, error) { return deployment.New(client, m.linkConfig()) })
}

func build(cfg Config, open func(*Manager) (store.Store, error)) (_ *Manager, err error) {
	defer wrap(&err, "open", "")
	if cfg, err = cfg.complete(); err != nil {
		return nil, err
	}
	log := logqueue.New(cfg.Logger.Handler())
	cfg.Logger = log.Logger() // so that every layer can log without waiting
	m := &Manager{cfg: cfg, process: store.NewProcessID(), log: log, born: time.Now()}
	m.closing, m.beginClosing = context.WithCancel(context.Background())
	m.graces, m.endGraces = context.WithCancel(context.Background())
	m.roster = newRoster(m)
	if m.store, err = open(m); err != nil {
		return nil, err
	}
	_, m.redlock = m.store.(*quorum.Store)
	m.lookouts = newLookouts(m)
	m.actors = actors.NewRegistry(m.store, actors.Config{
		Process: m.process, Lease: cfg.Lease, Turn: cfg.Turn, Recheck: cfg.Recheck, Timeout: cfg.Timeout,
		MaxWaiters: cfg.MaxWaiters, Redlock: m.redlock, Replicas: cfg.Replicas > 0,
	}, cfg.Logger, scripts.IsPoolKey)
	m.telemetry.start(m)
	return m, nil
}

func (m *Manager) linkConfig() link.Config {
	return link.Config{
		Process:      m.process,
		Timeout:      m.cfg.Timeout,
		Replicas:     m.cfg.Replicas,
		Lease:        m.cfg.Lease,
		Recheck:      m.cfg.Recheck,
		Logger:       m.cfg.Logger,
		KeepAlive:    min(max(m.cfg.Lease/10, 100*time.Millisecond), time.Second),
		FenceExpiry:  m.cfg.FenceExpiry,
		ClientOption: m.cfg.ClientOption,
	}
}

// Ping checks that a lock could work: on every primary of a Cluster, or on a
// majority of Redlock's servers. If not, its error names the cause. It tries
// once and leaves nothing, so it suits a health check.
func (m *Manager) Ping(ctx context.Context) (err error) {
	defer wrap(&err, "ping", "")
	_, err = ask(ctx, m, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, m.store.Ping(ctx, m.cfg.Prefix+"actorlock:ping")
	})
	return err
}

// Close refuses new calls, re-entry aside, and ends each wait and each hold's
// context with [ErrClosed], and each Watch. It keeps the held locks alive until
// they are unlocked, and then closes its connections. Work that has just begun in
// [Manager.Do] first gets its grace. To let longer work finish undisturbed, drain it
// first, as with http.Server.Shutdown.
//
// If ctx ends first, Close returns its error, names the locks, and leaves them
// to expire. It never frees a lock under a holder that may still be working.
// It may be called more than once.
func (m *Manager) Close(ctx context.Context) (err error) {
	defer wrap(&err, "close", "")
	if err := m.check(ctx); err != nil {
		return err
	}
	defer m.limitGraces(ctx)()
	m.beginClosing()
	m.lookouts.close()
	m.pools.close()
	err = m.actors.Close(ctx)
	m.roster.close()
	m.telemetry.close()
	brief, cancel := context.WithTimeout(ctx, lastLines)
	defer cancel()
	m.log.Flush(brief)
	return err
}
