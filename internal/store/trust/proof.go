package trust

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

// A primary is used only while there is proof that it has not been replaced. Otherwise:
//
//  1. The primary and this process are cut off from the replicas and the sentinels.
//  2. Those fail over, and other processes lock on the new primary.
//  3. This process goes on locking on the old one, for as long as the partition lasts.
//
// The proof is a sentinel that vouches for it. Failing that, it is that the primary still
// hears as many replicas as before, since one of those would have to be promoted. So
// the loss of all sentinels costs no hold, and neither does that of a replica.
//
// The sentinels fail over only after a silence of down-after-milliseconds. For nearly that
// long the primary is used with no proof, so a partition that is too short for them costs nothing.

const (
	// maxLag is the silence of a replica that still counts. It reports once a second.
	maxLag = 2 * time.Second

	// minUnproven outlasts a sentinel's usual silences, however soon it would fail over.
	minUnproven      = 4 * time.Second
	defaultDownAfter = 30 * time.Second

	// How often the primary is asked about its replicas.
	lookInDoubt = 250 * time.Millisecond
	lookUsually = 20 * time.Second // only to know how many there are
)

var (
	errDeposed = &errs.Fault{Unsent: true, Deposed: true, Err: errors.New("the primary may have been replaced: no sentinel vouches for it, " +
		"and it does not show as many replicas as before (which takes the right to INFO)")}
	errUnnamed = &errs.Fault{Unsent: true, Err: errors.New("the server at the primary's address may be a new one, and no sentinel answers to say that it is ours")}
)

// A Look is what the primary has answered when it was asked about its replicas.
type Look struct {
	Asked  time.Time
	Denied bool            // it would not say
	Lags   []time.Duration // since it last heard from each that is online
}

// heard returns how many replicas have been silent for no longer than lag.
func (l *Look) heard(lag time.Duration) (n int) {
	for _, each := range l.Lags {
		if each <= lag {
			n++
		}
	}
	return n
}

// A proof is the evidence that the chosen primary still is one.
type proof struct {
	provedAt  time.Time     // when there last was some; zero if there has been none
	downAfter time.Duration // as a sentinel last gave it
	listed    bool          // a sentinel has listed replicas; one that has just been reset lists none, and proves nothing

	// restartedAt is when the address began to lead to another run, if no sentinel has been asked since.
	restartedAt time.Time

	replicas int   // how many it heard when it was last vouched for
	counted  *Look // a later count, which stands once a sentinel has vouched for that time too

	lookedAt   time.Time // when it last answered a look
	unprovenAt time.Time // since when it has answered them without proof; zero if the latest had some
	deposed    bool      // that has lasted too long
}

// limit returns how long the primary may answer without proof.
func (p *proof) limit() time.Duration {
	return max(cmp.Or(p.downAfter, defaultDownAfter)-time.Second, minUnproven)
}

func (p *proof) prove(now time.Time) {
	p.provedAt = now
	p.unprovenAt = time.Time{}
	p.deposed = false
}

// named takes the view of a sentinel that names the primary.
func (p *proof) named(now, asked time.Time, view *View) {
	p.downAfter = view.DownAfter
	p.listed = p.listed || view.Replicas > 0
	if !asked.Before(p.restartedAt) {
		p.restartedAt = time.Time{}
	}
	if !view.vouches() {
		return
	}
	p.prove(now)
	// A count from the first moments of a partition would lack the replicas that were cut off.
	if p.counted != nil && now.Sub(p.counted.Asked) > lately {
		p.replicas = p.counted.heard(maxLag)
		p.counted = nil
	}
}

// vouchedUntil returns until when some sentinel's answer vouches for the primary.
func (s *Sentinels) vouchedUntil() (until time.Time) {
	for _, c := range s.endpoints {
		if c.vouchedUntil().After(until) {
			until = c.vouchedUntil()
		}
	}
	return until
}

func (s *Sentinels) vouched(now time.Time) bool { return now.Before(s.vouchedUntil()) }

// LookDue returns when to ask the primary about its replicas. Any answer of a sentinel may change that.
func (s *Sentinels) LookDue() time.Time {
	inDoubt := s.proof.lookedAt.Add(lookInDoubt)
	usually := s.proof.lookedAt.Add(lookUsually)
	switch until := s.vouchedUntil(); {
	case until.Before(inDoubt):
		return inDoubt
	case until.Before(usually):
		return until
	}
	return usually
}

// Look takes the answer of the primary of a term, and reports whether its holds have just been lost.
func (s *Sentinels) Look(now time.Time, term int, look Look) (deposed bool) {
	if term != s.choice.Term {
		return false
	}
	p := &s.proof
	// Only the time for which it answers counts. A silent primary costs a hold no more than its lease.
	if look.Asked.Sub(p.lookedAt) > lately {
		p.unprovenAt = time.Time{}
	}
	p.lookedAt = now

	needed := p.replicas
	if p.listed {
		needed = max(needed, 1)
	}
	switch {
	case s.vouched(now):
		p.counted = &look
		p.replicas = max(p.replicas, look.heard(maxLag))
		return false
	case look.heard(maxLag) >= needed, look.Denied && s.mostAreDown():
		p.prove(now)
		return false
	case p.unprovenAt.IsZero():
		p.unprovenAt = now.Add(-overdue(look.Lags, needed))
	}
	if p.deposed || now.Sub(p.unprovenAt) < p.limit() {
		return false
	}
	p.deposed = true
	return true
}

// overdue returns for how long there have been fewer replicas than needed, as far as their
// lags show. It goes back no further than a look can be late.
func overdue(lags []time.Duration, needed int) time.Duration {
	if len(lags) < needed {
		return 0
	}
	return min(slices.Sorted(slices.Values(lags))[needed-1]-maxLag, askUsually)
}

// mostAreDown is the proof that is left without INFO: too few sentinels are there to fail over.
// It takes both counts, since the URL may have addresses that are long dead, and a sentinel
// that has been reset makes us forget some that are not.
func (s *Sentinels) mostAreDown() bool {
	down := 0
	mayBeUp := map[string]bool{} // by identity, since one may answer at two addresses
	for _, c := range s.endpoints {
		switch {
		case c.connRefused, c.answering() && !c.ours:
			down++
		case c.answering():
			mayBeUp[c.identity()] = true
		default:
			mayBeUp[c.addr] = true
		}
	}
	return 2*down > s.groupSize && 2*len(mayBeUp) <= s.groupSize
}

// Restarted notes that the primary's address may lead to another run. That may be a
// stranger's server with replicas of its own, so a sentinel must name it again.
func (s *Sentinels) Restarted(now time.Time) { s.proof.restartedAt = now }

// Admit returns why a call may not be sent to the chosen primary now, or nil.
func (s *Sentinels) Admit(now time.Time, need Need) error {
	p := &s.proof
	unnamed := !p.restartedAt.IsZero()
	switch {
	case p.deposed:
		return errDeposed
	case need != UrgentRenewal && slices.ContainsFunc(s.endpoints, func(c *endpoint) bool { return c.failingOver(now) }):
		return holdBack(lookAgain, "a sentinel is trying a failover")
	case need != Lock && need != Ping:
		return nil
	case unnamed && !slices.ContainsFunc(s.endpoints, func(c *endpoint) bool { return c.supports && c.answering() }):
		return errUnnamed
	case unnamed, now.Sub(p.provedAt) > p.limit()+askUsually:
		return holdBack(lookAgain, "no sentinel has lately vouched for the primary")
	}
	return nil
}
