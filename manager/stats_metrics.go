package manager

import (
	"iter"

	"github.com/actorlock/actorlock/internal/telemetry"
	"github.com/actorlock/actorlock/scripts"
)

// startTelemetry begins to record for the providers in m's settings. m must be
// complete, since a provider may read it at once.
func (m *Manager) startTelemetry() {
	cfg := telemetry.Config{
		MeterProvider:  m.cfg.MeterProvider,
		TracerProvider: m.cfg.TracerProvider,
		MetricLabel:    m.cfg.MetricLabel,
		Logger:         m.cfg.Logger,
	}
	m.telemetry.Start(cfg, metricSource{manager: m})
}

// A metricSource is a manager as a telemetry.Source. It keeps those methods out of Manager's API.
type metricSource struct{ manager *Manager }

// Counts implements telemetry.Source.
func (s metricSource) Counts() telemetry.Counts {
	stats := s.manager.Stats()
	return telemetry.Counts{
		RedisCalls:     stats.RedisCalls,
		RedisQueries:   s.manager.store.Backlog().Queries,
		RedisGrants:    stats.RedisGrants,
		LocalHandoffs:  stats.LocalHandoffs,
		FailedRenewals: stats.FailedRenewals,
		Lost:           stats.Lost,
		SendWait:       stats.SendWait,
		Actors:         stats.Actors,
		Waiters:        stats.Waiters,
		Subscriptions:  stats.Subscriptions,
		UnsentCalls:    stats.UnsentCalls,
	}
}

// Holdings implements telemetry.Source. It leaves out the turnstiles of pools, which no user holds.
func (s metricSource) Holdings() iter.Seq[telemetry.Holding] {
	return func(yield func(telemetry.Holding) bool) {
		for _, h := range s.manager.actors.Holdings() {
			if scripts.IsPoolKey(h.Key) {
				continue
			}
			holding := telemetry.Holding{Name: s.manager.nameOf(h.Key), Holds: h.Holds, Since: h.Since}
			if !yield(holding) {
				return
			}
		}
	}
}

// recordHoldTime records the time from h's grant until now, when its claim is given up. h must be
// the hold that made the claim, and not one that re-entered it.
func (h *nameHold) recordHoldTime() { h.manager.telemetry.EndHold(h.caller, h.name, h.granted) }
