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
	cfg       Config
	process   string
	redlock   bool
	store     store.Store
	actors    *actors.Registry
	readers   *statusReaders
	pools     pools
	stuck     *stuckMonitor
	log       *logqueue.Queue
	telemetry telemetry.Recorder

	closing      context.Context // ends as soon as Close is called
	beginClosing context.CancelFunc

	openedAt  time.Time
	graces    context.Context // ends when Close allows Do's functions no more grace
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
	m := &Manager{cfg: cfg, process: store.NewProcessID(), log: log, openedAt: time.Now()}
	m.closing, m.beginClosing = context.WithCancel(context.Background())
	m.graces, m.endGraces = context.WithCancel(context.Background())
	m.stuck = newStuckMonitor(m)
	if m.store, err = open(m); err != nil {
		return nil, err
	}
	_, m.redlock = m.store.(*quorum.Store)
	m.readers = newStatusReaders(m)
	m.actors = actors.NewRegistry(m.store, actors.Config{
		Process: m.process, Lease: cfg.Lease, Turn: cfg.Turn, Recheck: cfg.Recheck, Timeout: cfg.Timeout,
		MaxWaiters: cfg.MaxWaiters, Redlock: m.redlock, Replicas: cfg.Replicas > 0,
	}, cfg.Logger, scripts.IsPoolKey)
	m.startTelemetry()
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
	_, err = query(ctx, m, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, m.store.Ping(ctx, m.cfg.Prefix+"actorlock:ping")
	})
	return err
}

func (m *Manager) nameOf(key string) string { return strings.TrimPrefix(key, m.cfg.Prefix) }
