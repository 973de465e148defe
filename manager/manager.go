package manager

import (
	"context"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/actors"
	"github.com/actorlock/actorlock/internal/logqueue"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/deployment"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/internal/store/quorum"
	"github.com/actorlock/actorlock/internal/telemetry"
	"github.com/actorlock/actorlock/scripts"
)

// A Manager takes and keeps locks. It is safe for concurrent use. Two managers
// behave as two processes do.
type Manager struct {
	// Every field is set before the manager is returned, and is not assigned again. Those with
	// state that changes guard it themselves.

	// cfg has its defaults filled in. Its Logger writes to log, and so never waits.
	cfg Config
	// process is this manager's id in Redis. Every owner that the manager writes begins with it.
	process string
	// redlock says that store is a quorum of independent servers.
	redlock bool
	// store is the way to Redis. Locks go there through actors, and queries go there directly.
	store store.Store
	// actors has the actor of each name that is in use. It is nil only in a zero Manager.
	actors *actors.Registry
	// readers reads the status of each name that Watch follows.
	readers *statusReaders
	// pools has the sets of names that calls of LockAny are using.
	pools pools
	// stuck warns of holds that seem stuck. It is nil if Config.LongHold is negative, and its
	// methods then do nothing.
	stuck *stuckMonitor
	// log passes lines to the user's handler, on a goroutine of its own.
	log *logqueue.Queue
	// telemetry records metrics and spans, if the Config has providers for them.
	telemetry telemetry.Recorder

	// closing ends as soon as Close is called. It wakes a Locker's calls that wait outside any actor.
	closing context.Context
	// beginClosing ends closing.
	beginClosing context.CancelFunc

	// openedAt is when the manager was made. Times that are kept as durations count from it.
	openedAt time.Time
	// graces ends when Close allows Do's functions no more grace: see limitGraces.
	graces context.Context
	// endGraces ends graces.
	endGraces context.CancelFunc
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
	return build(cfg, func(m *Manager) (store.Store, error) {
		return deployment.Open(url, m.linkConfig())
	})
}

// OpenRedlock returns a manager that holds each lock on a majority of three or
// more independent standalone servers, so that it survives the loss of the rest.
func OpenRedlock(urls []string, cfg Config) (*Manager, error) {
	return build(cfg, func(m *Manager) (store.Store, error) {
		return quorum.Open(urls, m.cfg.Lease, m.linkConfig())
	})
}

// New returns a manager that uses client. The caller closes client, after the
// manager. Config.ClientOption does not apply.
//
// A Sentinel client is [ErrInvalid], since it can lead to a primary that has been
// replaced. Give [Open] the sentinels' URL instead.
func New(client rueidis.Client, cfg Config) (*Manager, error) {
	return build(cfg, func(m *Manager) (store.Store, error) {
		return deployment.New(client, m.linkConfig())
	})
}

// build makes a manager. openStore is given one that is only partly made, and may use just its
// settings and its process id.
func build(cfg Config, openStore func(*Manager) (store.Store, error)) (_ *Manager, err error) {
	defer wrap(&err, "open", "")
	cfg, err = cfg.complete()
	if err != nil {
		return nil, err
	}
	log := logqueue.New(cfg.Logger.Handler())
	cfg.Logger = log.Logger() // so that every layer can log without waiting

	m := &Manager{cfg: cfg, process: store.NewProcessID(), log: log, openedAt: time.Now()}
	m.closing, m.beginClosing = context.WithCancel(context.Background())
	m.graces, m.endGraces = context.WithCancel(context.Background())
	m.stuck = newStuckMonitor(m)
	m.store, err = openStore(m)
	if err != nil {
		return nil, err
	}
	_, m.redlock = m.store.(*quorum.Store)
	m.readers = newStatusReaders(m)
	m.actors = actors.NewRegistry(m.store, m.actorsConfig(), cfg.Logger, scripts.IsPoolKey)
	m.startTelemetry() // last, since a provider may read the manager at once
	return m, nil
}

// actorsConfig returns the settings that the actors need.
func (m *Manager) actorsConfig() actors.Config {
	return actors.Config{
		Process:    m.process,
		Lease:      m.cfg.Lease,
		Turn:       m.cfg.Turn,
		Recheck:    m.cfg.Recheck,
		Timeout:    m.cfg.Timeout,
		MaxWaiters: m.cfg.MaxWaiters,
		Redlock:    m.redlock,
		Replicas:   m.cfg.Replicas > 0,
	}
}

// linkConfig returns the settings that the connections to Redis need.
func (m *Manager) linkConfig() link.Config {
	// An idle connection is tested ten times in a lease, but every 100 ms to 1 s.
	keepAlive := max(m.cfg.Lease/10, 100*time.Millisecond)
	keepAlive = min(keepAlive, time.Second)
	return link.Config{
		Process:      m.process,
		Timeout:      m.cfg.Timeout,
		Replicas:     m.cfg.Replicas,
		Lease:        m.cfg.Lease,
		Recheck:      m.cfg.Recheck,
		Logger:       m.cfg.Logger,
		KeepAlive:    keepAlive,
		FenceExpiry:  m.cfg.FenceExpiry,
		ClientOption: m.cfg.ClientOption,
	}
}

// Ping checks that a lock could work: on every primary of a Cluster, or on a
// majority of Redlock's servers. If not, its error names the cause. It tries
// once and leaves nothing, so it suits a health check.
func (m *Manager) Ping(ctx context.Context) (err error) {
	defer wrap(&err, "ping", "")
	_, err = query(ctx, m, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, m.store.Ping(ctx, m.cfg.Prefix+"actorlock:ping")
	})
	return err
}

// nameOf returns the name of the lock that has the given key.
func (m *Manager) nameOf(key string) string { return strings.TrimPrefix(key, m.cfg.Prefix) }
