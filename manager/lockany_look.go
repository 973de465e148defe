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

// There are two kinds of look. A glance reads a few names, and soon gives up on a server that is
// slow. If that leaves any caller in doubt, a thorough look follows, which reads all the names.
const (
	// glanceSize is how many names a glance reads. If a tenth of a pool is free, then 29 such
	// glances in 30 find a free name.
	glanceSize = 32

	// idleGlanceSize is how many names a glance reads if no caller has asked for it. It is small
	// because every process that waits keeps making such glances.
	idleGlanceSize = 4

	// glanceDivisor limits a glance to Config.Timeout / glanceDivisor. That is how much a frozen
	// shard delays a call that finds a free name elsewhere.
	glanceDivisor = 8

	// shardAwayFor is how long a shard counts as away after a look has missed it. One look that
	// misses nothing does not end that, since a glance may pick no name there.
	shardAwayFor = 30 * time.Second
)

// A poolLook is one read of a pool's turnstile, and of some or all of its names. Only the pool's
// goroutine uses it. The first three fields are set before the read, and the rest are its result.
type poolLook struct {
	// number counts the pool's looks, from 1.
	number int
	// thorough is true if the look reads every name and waits longer, and false for a glance.
	thorough bool
	// offers has the names that callers were trying when the look began, each with the caller's
	// mode. Redis may not show those as taken yet.
	offers map[string]mode

	// names has the names that could be read, in random order.
	names []nameStatus
	// asked is how many names the look tried to read.
	asked int
	// turnstile is the status of the turnstile. Its Err is set if that could not be read.
	turnstile store.Status
	// took is how long the read lasted.
	took time.Duration
	// ranOut is true if the look's time limit had passed by the end of the read.
	ranOut bool
	// err is nil unless the look could read no name at all, or met an error that will last.
	err error
}

// A nameStatus is one of a pool's names, with what Redis said of it.
type nameStatus struct {
	name string // without Config.Prefix
	store.Status
}

// read asks Redis about the turnstile and up to size names, which it picks at random. It waits
// no longer than limit, and puts the result in l. p.mu must not be held.
func (p *pool) read(l *poolLook, size int, limit time.Duration) {
	l.asked = min(size, len(p.names))
	picks := rand.Perm(len(p.names))[:l.asked] // indexes into p.names
	prefix := p.manager.cfg.Prefix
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

	// There is a status for each key even after an error, and the turnstile's is the last.
	l.turnstile = statuses[len(picks)]
	for i, status := range statuses {
		isTurnstile := i == len(picks)
		switch {
		case errors.Is(status.Err, errs.ErrInvalid):
			l.err = fmt.Errorf("%.100q: %w", status.Key, status.Err)
		case status.Err != nil && errs.Lasting(status.Err):
			l.err = status.Err
		case status.Err == nil && !isTurnstile:
			l.names = append(l.names, nameStatus{name: p.names[picks[i]], Status: status})
		}
	}
	if len(l.names) == 0 {
		l.err = cmp.Or(l.err, err)
	}
}

// thoroughTimeLimit returns how long the thorough look after a glance may take. The limit is
// chosen for a caller that will not wait, which has Config.Timeout for its whole call.
func (p *pool) thoroughTimeLimit(glance *poolLook) time.Duration {
	timeout := p.manager.cfg.Timeout
	if glance.err == nil {
		// Some server answers, so the caller must have time left to try a name there.
		return timeout / 2
	}
	// No server has answered. The caller only needs to hear why, just before its time is up.
	margin := timeout / 20
	return timeout - margin - glance.took
}

// missedSome reports whether the turnstile, or any name that l asked about, could not be read.
func (l *poolLook) missedSome() bool { return len(l.names) < l.asked || l.turnstile.Err != nil }

// beganBefore reports whether l had already begun when s last asked for a look. If so, l is too
// old to tell s that there is no name: see pool.ask.
func (l *poolLook) beganBefore(s *seeker) bool { return l.number <= s.askedAfter }

// poolHealth is what a pool knows of whether Redis answers. It decides whether a call that ends
// with no name blames Redis or the holders. The pool's mutex guards it.
type poolHealth struct {
	// unansweredSince is when the first look after the latest answered one began. It is zero
	// if no look has begun since that answer.
	unansweredSince time.Time
	// roundTrip is how long the latest answered look took, or 0 if there has been none.
	roundTrip time.Duration
	// missedAt is when a look last read some keys and not others. It is zero if none has.
	missedAt time.Time
	// lookFault is the error of the latest look that failed, or nil if one has been answered
	// since. A glance that fails does not count, unless its error will last.
	lookFault error
	// tryFault is why the latest try failed, if Redis was at fault. It is nil again once a try is
	// granted or refused, or a look finds no free name, since the pool is then full anyway.
	tryFault error
}

// asked records that a look begins.
func (h *poolHealth) asked() {
	if h.unansweredSince.IsZero() {
		h.unansweredSince = time.Now()
	}
}

// answered records that l has ended with no error.
func (h *poolHealth) answered(l *poolLook) {
	h.unansweredSince = time.Time{}
	h.roundTrip = l.took
	h.lookFault = nil
	if l.missedSome() {
		h.missedAt = time.Now()
	}
	isFree := func(n nameStatus) bool { return n.Owner == "" }
	if !slices.ContainsFunc(l.names, isFree) {
		h.tryFault = nil
	}
}

// overdue reports whether a reply should have come within d, by the measure that Lock uses.
func (h *poolHealth) overdue(d time.Duration) bool { return d > 100*time.Millisecond+4*h.roundTrip }

// silent reports whether a look is so late that Redis counts as unavailable.
//
// While a shard is away, any look may be waiting for that one alone, whose names count as taken.
// Lateness then shows nothing, and it takes a look that fails to show an outage.
func (h *poolHealth) silent() bool {
	shardIsAway := time.Since(h.missedAt) < shardAwayFor
	if h.unansweredSince.IsZero() || shardIsAway {
		return false
	}
	return h.overdue(time.Since(h.unansweredSince))
}

// fault returns why Redis counts as unavailable now, or nil.
func (h *poolHealth) fault() error {
	var silence error
	if h.silent() {
		silence = actors.ErrNoAnswer
	}
	return cmp.Or(h.lookFault, h.tryFault, silence)
}
