package manager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/actorlock/actorlock/actors"
	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// A look is a glance or thorough. A glance reads a few names, and gives up soon on a
// server that is slow. If that leaves anyone in doubt, a thorough look reads them all.
const (
	// glanceSize is how many names a glance reads. If a tenth of a pool is free, one of
	// so many is, 29 times in 30.
	glanceSize = 32

	// idleGlanceSize is that of a glance that no caller asked for. Every process that waits makes those.
	idleGlanceSize = 4

	// glanceDivisor is the part of Config.Timeout that a glance may take. That is what
	// a frozen shard adds to a call.
	glanceDivisor = 8
)

// A poolLook is one read of a pool's turnstile, and of some or all of its names.
type poolLook struct {
	number   int             // of the pool's looks, from 1
	thorough bool            // it reads every name, and waits longer
	offers   map[string]mode // that were being tried when it began, and so may not show

	names     []nameStatus // those that were reached, in random order
	asked     int          // how many names it tried to read
	turnstile store.Status
	took      time.Duration
	ranOut    bool  // its time did, before all had answered
	err       error // if it reached no name, or met a fault that will last
}

// A nameStatus is a name, with what Redis said of it.
type nameStatus struct {
	name string
	store.Status
}

// read fills l in, with up to size names.
func (p *pool) read(l *poolLook, size int, limit time.Duration) {
	prefix := p.manager.cfg.Prefix
	picks := rand.Perm(len(p.names))[:min(size, len(p.names))]
	var keys []string
	for _, i := range picks {
		keys = append(keys, prefix+p.names[i])
	}
	keys = append(keys, prefix+p.turnstile)

	ctx, cancel := context.WithTimeout(p.ctx, limit)
	defer cancel()
	began := time.Now()
	statuses, err := p.manager.store.Statuses(ctx, keys, store.Arriving)
	l.took = time.Since(began)
	l.ranOut = ctx.Err() != nil
	l.asked = len(picks)
	l.turnstile = statuses[len(picks)]
	for i, status := range statuses {
		switch {
		case errors.Is(status.Err, errs.ErrInvalid):
			l.err = fmt.Errorf("%.100q: %w", status.Key, status.Err)
		case status.Err != nil && errs.Lasting(status.Err):
			l.err = status.Err
		case status.Err == nil && i < len(picks):
			l.names = append(l.names, nameStatus{p.names[picks[i]], status})
		}
	}
	if len(l.names) == 0 {
		l.err = cmp.Or(l.err, err)
	}
}

// thoroughTimeLimit returns how long the thorough look after a glance may take. If some
// server answers, a caller that will not wait must have time left to try a name there.
// If none does, it must only hear why before its own time is up.
func (p *pool) thoroughTimeLimit(glance *poolLook) time.Duration {
	timeout := p.manager.cfg.Timeout
	if glance.err == nil {
		return timeout / 2
	}
	return timeout - timeout/20 - glance.took
}

func (l *poolLook) missedSome() bool { return len(l.names) < l.asked || l.turnstile.Err != nil }

// poolHealth is what a pool knows of whether Redis answers.
type poolHealth struct {
	unansweredSince time.Time     // when the first look since the latest answer began; zero if none has
	roundTrip       time.Duration // of the latest look that was answered
	lookFault       error         // why the latest look reached no name, or nil
	tryFault        error         // why the latest try failed, if Redis did not refuse it and a name still seems free
}

func (h *poolHealth) asked() {
	if h.unansweredSince.IsZero() {
		h.unansweredSince = time.Now()
	}
}

func (h *poolHealth) answered(l *poolLook) {
	h.unansweredSince = time.Time{}
	h.roundTrip = l.took
	h.lookFault = nil
	if !slices.ContainsFunc(l.names, func(n nameStatus) bool { return n.Owner == "" }) {
		h.tryFault = nil
	}
}

// overdue reports whether a reply should have come within d, by the measure that Lock uses.
func (h *poolHealth) overdue(d time.Duration) bool { return d > 100*time.Millisecond+4*h.roundTrip }

// fault returns why Redis counts as unavailable now, or nil.
func (h *poolHealth) fault() error {
	var silence error
	if !h.unansweredSince.IsZero() && h.overdue(time.Since(h.unansweredSince)) {
		silence = actors.ErrNoAnswer
	}
	return cmp.Or(h.lookFault, h.tryFault, silence)
}
