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
	// maxLag is the longest silence of a replica that still counts as heard. It reports once a second.
	maxLag = 2 * time.Second

	// minUnproven is the least time for which a primary is used with no proof. It outlasts a
	// sentinel's usual silences, however soon the sentinel would fail over.
	minUnproven = 4 * time.Second
	// defaultDownAfter stands for down-after-milliseconds where the sentinels will not give it.
	defaultDownAfter = 30 * time.Second

	// How often the primary is asked about its replicas.
	lookInDoubt = 250 * time.Millisecond // while no sentinel vouches for it
	lookUsually = 20 * time.Second       // only to know how many there are
)

var (
	errDeposed = &errs.Fault{
		Unsent:  true,
		Deposed: true,
		Err: errors.New("the primary may have been replaced: no sentinel vouches for it, " +
			"and it does not show as many replicas as before (which takes the right to INFO)"),
	}
	errUnnamed = &errs.Fault{
		Unsent: true,
		Err: errors.New("the server at the primary's address may be a new one, " +
			"and no sentinel answers to say that it is ours"),
	}
)

// A Look is what the primary has answered when it was asked about its replicas.
type Look struct {
	// Asked is when the question was put. The answer describes no earlier time.
	Asked time.Time
	// Denied says that the primary would not answer, as without the right to INFO. Lags is then empty.
	Denied bool
	// Lags has, for each replica that is online, the time since the primary last heard from it.
	// They are in no order.
	Lags []time.Duration
}

// heard returns how many replicas have been silent for no longer than maxLag.
func (l *Look) heard() (n int) {
	for _, lag := range l.Lags {
		if lag <= maxLag {
			n++
		}
	}
	return n
}

// overdue returns for how long the primary has heard fewer replicas than needed, as far as their
// lags show. It goes back no further than a look can be late. needed must be more than l.heard().
func (l *Look) overdue(needed int) time.Duration {
	if len(l.Lags) < needed {
		return 0
	}
	lags := slices.Sorted(slices.Values(l.Lags))
	lastNeeded := lags[needed-1]
	return min(lastNeeded-maxLag, askUsually)
}

// A proof is the evidence that the chosen primary still is one. Each term begins with the zero proof.
type proof struct {
	// provedAt is when there last was proof. It is zero if there has been none.
	provedAt time.Time
	// downAfter is down-after-milliseconds, as a supporter last gave it. It is 0 if that gave none.
	downAfter time.Duration
	// hasReplicas says that a supporter has listed replicas. It stays true, since a sentinel that
	// has just been reset lists none, which proves nothing.
	hasReplicas bool

	// restartedAt is when the primary's address began to lead to another incarnation. It is zero if
	// that has not happened, or if a supporter has answered a question that was put since.
	restartedAt time.Time

	// replicas is how many replicas the primary heard while it was vouched for. It rises at once,
	// and falls only when pendingCount is confirmed.
	replicas int
	// pendingCount is the latest look that was made while the primary was vouched for. It replaces
	// replicas once a sentinel has vouched for that time too. It is nil if no look waits for that.
	pendingCount *Look

	// lookedAt is when the primary last answered a look. It is zero before the first.
	lookedAt time.Time
	// unprovenSince is when the primary began to answer looks without proof. It is zero if there has
	// been proof since, and it begins anew after a gap in the answers.
	unprovenSince time.Time
	// deposed says that the primary has answered without proof for as long as limit. Every call is
	// rejected until there is proof again.
	deposed bool
}

// limit returns how long the primary may answer without proof.
func (p *proof) limit() time.Duration {
	downAfter := cmp.Or(p.downAfter, defaultDownAfter)
	return max(downAfter-time.Second, minUnproven)
}

// replicasNeeded returns how many replicas the primary must hear for that to be proof.
func (p *proof) replicasNeeded() int {
	if p.hasReplicas {
		return max(p.replicas, 1)
	}
	return p.replicas
}

// prove notes that there is proof now.
func (p *proof) prove(now time.Time) {
	p.provedAt = now
	p.unprovenSince = time.Time{}
	p.deposed = false
}

// hearSupporter takes the view of a sentinel of ours that names the primary. asked is when it was asked.
func (p *proof) hearSupporter(now, asked time.Time, view *View) {
	p.downAfter = view.DownAfter
	if view.Replicas > 0 {
		p.hasReplicas = true
	}
	if !asked.Before(p.restartedAt) {
		p.restartedAt = time.Time{}
	}
	if !view.vouches() {
		return
	}
	p.prove(now)
	// A sentinel still vouches in the first moments of a partition, and a count from then would lack
	// the replicas that were cut off. So a count stands only once a sentinel vouches well after it.
	if p.pendingCount != nil && now.Sub(p.pendingCount.Asked) > lately {
		p.replicas = p.pendingCount.heard()
		p.pendingCount = nil
	}
}

// vouchedUntil returns until when some sentinel's answer vouches for the primary.
// It returns the zero time if none does.
func (s *Sentinels) vouchedUntil() (until time.Time) {
	for _, e := range s.endpoints {
		if end := e.vouchedUntil(); end.After(until) {
			until = end
		}
	}
	return until
}

// vouched reports whether some sentinel's answer vouches for the primary now.
func (s *Sentinels) vouched(now time.Time) bool { return now.Before(s.vouchedUntil()) }

// LookDue returns when to ask the primary about its replicas. That is when the sentinels' answers
// stop vouching for it, within limits. Any answer of a sentinel may change it.
func (s *Sentinels) LookDue() time.Time {
	earliest := s.proof.lookedAt.Add(lookInDoubt)
	latest := s.proof.lookedAt.Add(lookUsually)
	until := s.vouchedUntil()
	switch {
	case until.Before(earliest):
		return earliest
	case until.Before(latest):
		return until
	}
	return latest
}

// Look takes the answer of the primary of a term, and reports whether its holds have just been lost.
func (s *Sentinels) Look(now time.Time, term int, look Look) (deposed bool) {
	if term != s.choice.Term {
		return false
	}
	p := &s.proof
	// Only the time for which the primary answers counts against it. A silent one costs a hold no
	// more than its lease.
	if look.Asked.Sub(p.lookedAt) > lately {
		p.unprovenSince = time.Time{}
	}
	p.lookedAt = now

	// While a sentinel vouches, a look only counts the replicas.
	if s.vouched(now) {
		p.pendingCount = &look
		p.replicas = max(p.replicas, look.heard())
		return false
	}

	needed := p.replicasNeeded()
	hearsReplicas := look.heard() >= needed
	if hearsReplicas || (look.Denied && s.mostAreDown()) {
		p.prove(now)
		return false
	}

	if p.unprovenSince.IsZero() {
		p.unprovenSince = now.Add(-look.overdue(needed))
	}
	if p.deposed || now.Sub(p.unprovenSince) < p.limit() {
		return false
	}
	p.deposed = true
	return true
}

// mostAreDown reports whether too few of our sentinels are up to fail over. That is the proof that
// is left without INFO. A sentinel is down if its address refuses connections, or a stranger answers there.
//
// It takes both counts. Those that are down are not enough, since the URL may have addresses that
// are long dead. Nor are those that may be up, since a sentinel that has been reset makes us forget
// some that are alive.
func (s *Sentinels) mostAreDown() bool {
	down := 0
	mayBeUp := map[string]bool{} // by identity, since one sentinel may answer at two addresses
	for _, e := range s.endpoints {
		isStranger := e.answering() && !e.ours
		switch {
		case e.connRefused, isStranger:
			down++
		case e.answering():
			mayBeUp[e.identity()] = true
		default:
			mayBeUp[e.addr] = true
		}
	}
	return 2*down > s.groupSize && 2*len(mayBeUp) <= s.groupSize
}

// Restarted notes that the primary's address may lead to another incarnation. That may be a
// stranger's server with replicas of its own, so a sentinel must name it again.
func (s *Sentinels) Restarted(now time.Time) { s.proof.restartedAt = now }

// Admit returns why a call may not be sent to the chosen primary now, or nil.
func (s *Sentinels) Admit(now time.Time, need Need) error {
	p := &s.proof
	if p.deposed {
		return errDeposed
	}
	if need != UrgentRenewal && s.failingOver(now) {
		return holdBack(lookAgain, "a sentinel is trying a failover")
	}
	if need != Lock && need != Ping {
		return nil
	}

	// A new lock also needs a primary that has been named since it restarted, and recent proof.
	unnamed := !p.restartedAt.IsZero()
	if unnamed && !s.supporterAnswers() {
		return errUnnamed
	}
	proofIsOld := now.Sub(p.provedAt) > p.limit()+askUsually
	if unnamed || proofIsOld {
		return holdBack(lookAgain, "no sentinel has lately vouched for the primary")
	}
	return nil
}

// failingOver reports whether any sentinel may be about to replace the chosen primary.
func (s *Sentinels) failingOver(now time.Time) bool {
	return slices.ContainsFunc(s.endpoints, func(e *endpoint) bool { return e.failingOver(now) })
}

// supporterAnswers reports whether any supporter of the chosen primary has answered its latest question.
func (s *Sentinels) supporterAnswers() bool {
	return slices.ContainsFunc(s.endpoints, func(e *endpoint) bool { return e.supports && e.answering() })
}
