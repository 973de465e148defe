package trust_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/store/trust"
)

// The figures of the promises under Sentinel.
const (
	promisedHoldBack = 3 * time.Second         // after +try-failover
	promisedLag      = 2 * time.Second         // of a replica that counts
	promisedHearing  = 1500 * time.Millisecond // a sentinel's "lately"
	// answerLife is how long an answer can be a sentinel's latest: a sleep, a question that times out, and its absence.
	answerLife = 2*time.Second + timeout + 500*time.Millisecond + timeout + promisedAbsence
	// vouchLife is how long an answer vouches: until the next is overdue.
	vouchLife = 2500 * time.Millisecond
)

// The excuses for a script that is sent to a server of ours which is not the primary.
const (
	unheard       excuse = "an old primary is used: the failover has yet to be heard of"
	cannotWait    excuse = "an old primary is used: a renewal cannot wait for the failover"
	stillVouched  excuse = "an old primary is used: a sentinel that has missed the failover vouches for it"
	keptReplicas  excuse = "an old primary is used: it has as many replicas as the process last counted"
	mostRefuse    excuse = "an old primary is used: with no INFO, most sentinels refuse connections"
	withinLimit   excuse = "an old primary is used: its time without proof has not run out"
	onlyDissenter excuse = "a dissenter's server is used: no fellow of it answered when it was chosen"
)

// The excuses for a script that is sent to a stranger.
const (
	namedByOurs     excuse = "a stranger is used: our own sentinels name its address"
	seemsRestarted  excuse = "a stranger is used: it has the primary's address, and is sent no new lock"
	noRunToCompare  excuse = "a stranger is used: it has the primary's address, and the process knew no run there"
	firstAtURL      excuse = "a stranger is used: a new process found no more of ours than of theirs at the URL"
	likeATemplate   excuse = "a stranger is used: it lists nobody, and ours list too few to tell them from a template's"
	introducedByURL excuse = "a stranger is used: most of the URL leads to it, and no sentinel of ours has proved itself since"
)

var sentinelPaths = []string{
	"a replica is promoted", "an attempt at a failover fails", "a replica is refused at the dial",
	"a call is held back", "a call is refused", "a new lock sits out the pause", "a sentinel's address is forgotten",
	"a hold is lost: its primary has no proof", "a hold is lost: its key is gone",
	"a process follows a lower epoch", "a process stays with a primary under another name", "a stranger's sentinel answers",
	"fault: one sentinel watches another server",
	string(unheard), string(withinLimit), string(holderLate), string(holderAstray), string(seemsRestarted),
}

// evidence is what a process has been told, kept apart from what it has made of that.
type evidence struct {
	answers  []answer           // the oldest first
	refusing map[string]bool    // the sentinels' addresses at which nothing listened, the latest time
	namedAt  map[string]instant // when each was last listed, or answered as one of ours
	known    map[string]bool    // the ids in the answers that have backed its choices
	warnings []warning
	traced   map[string]string // the latest answer at each address, as the trace has it

	chosenAt    instant // when the present choice was made
	firstChoice bool    // there was none before it
	contactAt   instant // when the primary was last reached
	restartedAt instant // when that was last as another run

	counts        []count // of the chosen primary's replicas, the oldest first
	mostRefusedAt instant // when it last refused INFO, while most sentinels refused connections
	lookedAt      instant // when it last answered a look
	answeringAt   instant // since when it has answered without a break
}

// An answer is a sentinel's view, as it reached a process.
type answer struct {
	trust.View
	addr      string
	from      *sentinel
	asked, at instant
	backed    bool // it named the choice that the process had
	familiar  bool // it shared an id with those that the process knew, or the process knew none
}

// A warning is a +try-failover that has been heard, and not called off.
type warning struct {
	from *sentinel
	of   *server
	at   instant
}

// A count is how many replicas the primary has shown.
type count struct {
	at       instant
	replicas int
}

func newEvidence() evidence {
	return evidence{refusing: map[string]bool{}, namedAt: map[string]instant{}, known: map[string]bool{}, mostRefusedAt: never, traced: map[string]string{}, restartedAt: never}
}

func (l *sentinelLink) recordAnswer(addr string, from *sentinel, asked instant, view trust.View) {
	now := l.p.now
	if l.p.trace != nil {
		l.traceAnswer(addr, from, view)
	}
	backed := l.p.resolve(view.Primary) == l.p.resolve(l.choice.Addr)
	l.answers = append(l.answers, answer{view, addr, from, asked, now, backed, l.familiar(view) || l.choice.Addr == ""})
	if backed {
		l.learnIDs(view)
	}
	l.refusing[addr] = false
	if from.stranger {
		l.p.note("a stranger's sentinel answers")
	}
	if !from.stranger || slices.Contains(l.p.url, addr) || l.p.resolve(l.choice.Addr) == l.g.theirs.host {
		l.namedAt[addr] = now
		for _, peer := range view.Peers {
			l.namedAt[peer.Addr] = now
		}
	}
	// It has given up, or has restarted and forgotten. Naming another primary calls nothing off.
	l.warnings = slices.DeleteFunc(l.warnings, func(w warning) bool {
		return w.from == from && asked >= w.at && !view.FailingOver && from.promoted == ""
	})
}

// traceAnswer shows an answer that differs from the last at its address.
func (l *sentinelLink) traceAnswer(addr string, from *sentinel, view trust.View) {
	var peers []string
	for _, peer := range view.Peers {
		peers = append(peers, peer.ID+peer.Addr)
	}
	gist := fmt.Sprintf("%s names %s (run %q) at epoch %d, and lists %v", from.id, view.Primary, view.RunID, view.Epoch, peers)
	if l.traced[addr] != gist {
		l.traced[addr] = gist
		l.p.sayf("is told at %s: %s", addr, gist)
	}
}

func (l *sentinelLink) recordMiss(addr string, refused bool) { l.refusing[addr] = refused }

func (l *sentinelLink) recordWarning(a *asker) {
	from := a.conn.peer.sentinel
	l.warnings = append(l.warnings, warning{from, l.p.resolve(from.primary).server, l.p.now})
}

func (l *sentinelLink) recordChoice(old trust.Choice) {
	if l.choice.Epoch < old.Epoch {
		l.p.note("a process follows a lower epoch")
	}
	if l.choice.Term == old.Term {
		l.p.note("a process stays with a primary under another name")
		return
	}
	var naming answer
	for _, a := range l.answers {
		if a.addr == l.choice.NamedBy {
			naming = a
		}
	}
	if !naming.familiar { // the URL has introduced another group
		clear(l.known)
	}
	l.learnIDs(naming.View)
	l.chosenAt = l.p.now
	l.firstChoice = old.Addr == ""
	l.counts = nil
	l.restartedAt = never
}

func (l *sentinelLink) recordContact(restarted bool) {
	l.contactAt = l.p.now
	l.answeringAt = l.p.now
	if restarted {
		l.restartedAt = l.p.now
	}
}

func (l *sentinelLink) recordLook(look trust.Look) {
	heard := those(look.Lags, func(lag time.Duration) bool { return lag <= promisedLag })
	if look.Denied && l.mostOfOursRefuse() {
		l.mostRefusedAt = l.p.now
	}
	if l.p.now-l.lookedAt > promisedHearing {
		l.answeringAt = l.p.now
	}
	l.lookedAt = l.p.now
	l.counts = append(l.counts, count{l.p.now, len(heard)})
}

// latest returns when the last answer that passes a test came, or never.
func (l *sentinelLink) latest(passes func(*answer) bool) instant {
	for i := len(l.answers) - 1; i >= 0; i-- {
		if passes(&l.answers[i]) {
			return l.answers[i].at
		}
	}
	return never
}

func (a *answer) vouches() bool {
	heard := those(a.Peers, func(p trust.Peer) bool { return p.Silence <= promisedHearing })
	return a.Silence <= promisedHearing && 2*(len(heard)+1) > len(a.Peers)+1
}

func (l *sentinelLink) names(a *answer, r *server) bool { return l.p.resolve(a.Primary) == r.host }

// checkDial fails a process that goes on dialling a sentinel which ours have long stopped listing.
func (l *sentinelLink) checkDial(addr string) {
	if slices.Contains(l.p.url, addr) || addr == l.choice.Addr {
		return
	}
	namedAt, named := l.namedAt[addr]
	if !named && !l.urlLeadsToStranger() {
		l.p.failf("%s dials %s, which only a stranger has named", l.p.host.name, addr)
	}
	backedAt := l.latest(func(a *answer) bool { return !a.from.stranger && a.Primary == l.choice.Addr })
	if named && backedAt-namedAt > answerLife+slack {
		l.p.failf("%s dials %s, which nobody has named since %v", l.p.host.name, addr, namedAt)
	}
}

func (l *sentinelLink) urlLeadsToStranger() bool {
	return l.p.urlShare(func(h *host) bool { return h.stranger }) > 0
}

// checkSend fails a script that goes to any server but the primary, unless it has an excuse.
func (l *sentinelLink) checkSend(c *call) {
	to := c.route.conn.peer.server
	if to == l.g.reigning || !to.up {
		return
	}
	var why excuse
	var since instant
	switch {
	case to == l.g.theirs:
		why = l.excuseTheirs()
		since = l.chosenAt
	case to.stranger:
		why = l.excuseUsurper(c, to)
		since = l.contactAt
	case to.replacedAt == never:
		why = l.excuseDissent(to)
		since = l.chosenAt
	default:
		why = l.excuseOld(c, to)
		since = to.replacedAt
	}
	if why == "" {
		l.p.failf("%s sends %s to %s, but the primary is %s", l.p.host.name, c.script, to.name, l.g.reigning.name)
		return
	}
	l.p.noteLasting(string(why), l.p.now-since)
}

// knowsBetter reports whether a sentinel of ours has just named another server than r, at a higher epoch than any that names r.
func (l *sentinelLink) knowsBetter(r *server) bool {
	var forIt, against int64 = -1, -1
	for i := len(l.answers) - 1; i >= 0 && l.p.now-l.answers[i].at < answerLife; i-- {
		a := &l.answers[i]
		switch {
		case a.from.stranger || a.from.gone || !a.familiar:
		case l.names(a, r):
			forIt = max(forIt, a.Epoch)
		case l.stood(a, l.p.now):
			against = max(against, a.Epoch)
		}
	}
	return against > max(forIt, 0)
}

func (l *sentinelLink) excuseOld(c *call, old *server) excuse {
	now := l.p.now
	warned := slices.ContainsFunc(l.warnings, func(w warning) bool { return w.of == old && now-w.at < promisedHoldBack })
	switch {
	case l.knowsBetter(old):
		return ""
	case warned && c.need == trust.UrgentRenewal:
		return cannotWait
	case warned:
		l.p.failf("%s sends %s to %s, whose failover it has heard announced", l.p.host.name, c.script, old.name)
		return ""
	}

	vouchedAt := l.latest(func(a *answer) bool { return l.names(a, old) && a.vouches() })
	limit := max(l.p.downAfter-time.Second, 4*time.Second) + slack
	if c.script != acquire { // a primary that was silent costs no hold
		vouchedAt = max(vouchedAt, l.answeringAt-vouchLife)
		if l.looking.open() && now-l.lookedAt > slack {
			return withinLimit
		}
	}
	switch {
	case now-old.replacedAt < time.Second+vouchLife:
		return unheard
	case now-vouchedAt < vouchLife && c.script == acquire:
		return stillVouched
	case now-max(vouchedAt+vouchLife, l.chosenAt) < limit:
		return withinLimit
	case now-l.replicatedAt(old) < vouchLife+limit:
		return keptReplicas
	case now-l.mostRefusedAt < vouchLife+limit:
		return mostRefuse
	}
	return ""
}

// replicatedAt returns when r last showed as many replicas as at the last count that a sentinel went on to vouch for.
func (l *sentinelLink) replicatedAt(r *server) instant {
	vouchedAt := l.latest(func(a *answer) bool { return l.names(a, r) && a.vouches() })
	needed := 0
	if l.latest(func(a *answer) bool { return l.names(a, r) && a.Replicas > 0 }) != never {
		needed = 1
	}
	counted := 0
	at := never
	for _, c := range l.counts {
		if c.at+promisedHearing < vouchedAt {
			counted = c.replicas
		}
		if c.replicas >= max(counted, needed) {
			at = c.at
		}
	}
	return at
}

// mostOfOursRefuse reports whether so many sentinels have refused the process that the rest could not elect a leader.
func (l *sentinelLink) mostOfOursRefuse() bool {
	refusing := those(l.g.sentinels, func(n *sentinel) bool { return l.refusing[n.addr] || l.refusing[n.addr+byName] })
	return 2*len(refusing) > l.g.size
}

// excuseDissent allows for a process that could not know better when it chose, and has not been outvoted since.
func (l *sentinelLink) excuseDissent(to *server) excuse {
	var dissent *answer // the one by which it chose
	for i := range l.answers {
		if a := &l.answers[i]; a.at <= l.chosenAt && l.names(a, to) {
			dissent = a
		}
	}
	// A process asks those that the URL has, and those that it is told of.
	disagrees := func(a *answer) bool {
		listed := slices.ContainsFunc(dissent.Peers, func(p trust.Peer) bool { return p.ID == a.from.id })
		if l.g.noID && len(dissent.Peers) < 2 { // nothing then shows the two to be of one group
			listed = false
		}
		return !a.from.stranger && !l.names(a, to) && (listed || slices.Contains(l.p.url, a.addr))
	}
	if l.latest(func(a *answer) bool { return disagrees(a) && l.stood(a, l.chosenAt) }) != never {
		return ""
	}
	if !l.firstChoice && dissent.familiar {
		return ""
	}
	majority := map[*sentinel]bool{}
	for i := range l.answers {
		if a := &l.answers[i]; l.p.now-a.at < vouchLife && disagrees(a) && a.familiar && a.vouches() && l.stood(a, l.p.now) {
			majority[a.from] = true
		}
	}
	if 2*len(majority) > max(l.g.size, 1+len(dissent.Peers)) {
		return ""
	}
	return onlyDissenter
}

// excuseUsurper allows for a stranger's server at the address that our primary had.
func (l *sentinelLink) excuseUsurper(c *call, to *server) excuse {
	namedAt := l.latest(func(a *answer) bool { return !a.from.stranger && l.names(a, to) })
	switch {
	case l.knowsBetter(to):
		return ""
	case namedAt >= max(l.restartedAt, to.arrivedAt):
		return namedByOurs
	case l.restartedAt < to.arrivedAt:
		return noRunToCompare
	case c.script != acquire:
		return seemsRestarted
	}
	return ""
}

// excuseTheirs allows for the primary that the strangers' sentinels name. Only the URL can introduce those.
func (l *sentinelLink) excuseTheirs() excuse {
	// answering returns at how many of the URL's addresses one side has answered, in the time up to an instant.
	answering := func(side func(*answer) bool, until instant, within time.Duration) int {
		return len(those(l.p.url, func(addr string) bool {
			return until-l.latest(func(a *answer) bool { return a.addr == addr && a.at <= until && side(a) }) < within
		}))
	}
	ours := func(a *answer) bool { return !a.from.stranger && !a.from.gone }
	healthy := func(a *answer) bool {
		return ours(a) && l.names(a, l.g.reigning) && a.vouches() && len(a.Peers) >= l.g.size-1
	}
	theirs := answering(func(a *answer) bool { return a.from.stranger }, l.chosenAt, answerLife)
	oursAt := l.latest(func(a *answer) bool { return !a.from.stranger && a.familiar && l.stood(a, l.chosenAt) })
	switch {
	case theirs > 0 && l.tookForATemplate():
		return likeATemplate
	case 2*answering(healthy, l.p.now, vouchLife) > len(l.p.url) && l.p.now-l.chosenAt > vouchLife:
		return ""
	case l.firstChoice && theirs >= max(answering(ours, l.chosenAt, promisedAbsence), 1):
		return firstAtURL
	case 2*theirs > len(l.p.url) && (oursAt == never || !l.urlHasChangedHands()):
		return introducedByURL
	}
	return ""
}

// tookForATemplate reports whether the process chose while a stranger that lists nobody could pass for
// the one sentinel that remembers a failover, since none of ours had listed as many as the URL has.
func (l *sentinelLink) tookForATemplate() bool {
	completeAt := l.latest(func(a *answer) bool { return !a.from.stranger && 1+len(a.Peers) >= len(l.p.url) && a.at <= l.chosenAt })
	return len(l.g.strangers) == 1 && completeAt == never
}

// urlHasChangedHands reports whether the process has heard both a stranger, and one of ours that backed it, at one of the URL's addresses.
func (l *sentinelLink) urlHasChangedHands() bool {
	return slices.ContainsFunc(l.p.url, func(addr string) bool {
		backedAt := l.latest(func(a *answer) bool { return a.addr == addr && !a.from.stranger && a.backed })
		return backedAt != never && l.p.resolve(addr).stranger
	})
}

// stood reports whether an answer was still the latest at its address at some time, and too recent for its sentinel to be absent.
func (l *sentinelLink) stood(a *answer, at instant) bool {
	if a.at > at || at-a.at >= promisedAbsence {
		return false
	}
	return l.latest(func(later *answer) bool { return later.addr == a.addr && later.at <= at }) == a.at
}

func (l *sentinelLink) stranded() excuse {
	ours := l.p.urlShare(func(h *host) bool { return h.up && !h.stranger })
	theirs := l.p.urlShare(func(h *host) bool { return h.stranger })
	switch {
	case l.p.resolve(l.choice.Addr) == l.g.theirs.host && l.tookForATemplate():
		return staysWithStranger
	case 2*ours > len(l.p.url):
		return ""
	case l.choice.Addr == "" && ours == theirs:
		return urlIsSplit
	case l.p.resolve(l.choice.Addr) == l.g.theirs.host:
		return staysWithStranger
	case l.choice.Addr != "" && l.p.urlShare(func(h *host) bool { return h.up && l.familiar(l.g.view(h.sentinel)) }) == 0:
		return lostTrack
	}
	return ""
}

// familiar reports whether a view has an id from an answer that backed one of the process's choices.
func (l *sentinelLink) familiar(view trust.View) bool {
	return l.known[view.ID] || slices.ContainsFunc(view.Peers, func(p trust.Peer) bool { return l.known[p.ID] })
}

func (l *sentinelLink) learnIDs(view trust.View) {
	if view.ID != "" {
		l.known[view.ID] = true
	}
	for _, p := range view.Peers {
		l.known[p.ID] = true
	}
}
