package lock

import (
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// race has several processes try a free lock together, each for a job that is to run once.
// Each may be nearer to one server than to the rest, and may hear from that one last.
func (s *sim) race() {
	s.cfg.Timeout = 2 * time.Second
	s.work = time.Millisecond
	s.latency = pick(s, 100*time.Microsecond, time.Millisecond, 10*time.Millisecond, 40*time.Millisecond)
	s.logf(nil, "a race, with latency %v", s.latency)
	switch server := s.servers[s.IntN(len(s.servers))]; s.IntN(8) {
	case 0:
		server.downUntil = simEnd
	case 1:
		server.stalledUntil = s.upTo(time.Second)
	case 2:
		server.peer = &store.Peer{RunID: "restarted", Started: epoch}
	}
	regions := s.oneIn(2)
	news := pick(s, s.latency/20, s.latency/20, 2*s.latency, 2*s.latency+150*time.Millisecond)
	for i := range 2 + s.IntN(2*len(s.servers)) {
		p := s.startProcess()
		if regions {
			p.settleNear(i%len(s.servers), news)
		}
		job := Request{Lease: 3 * time.Second, MinHold: time.Minute, Fenced: s.oneIn(4), Try: true}
		arrival := s.upTo(s.latency / 2)
		s.after(arrival, p, func() { p.startCaller(job, nil) })
		s.after(arrival+s.cfg.Timeout, p, p.checkTryUsedItsTime)
	}
	s.run()
	if s.holds != 1 {
		s.failf("%d processes tried a free lock, and %d got it", len(s.processes), s.holds)
	}
}

// checkTryUsedItsTime runs when a real caller would stop waiting for its try. Slow votes may have
// used up that time, but pauses must not have.
func (p *simProcess) checkTryUsedItsTime() {
	const leastVotes = 3
	for _, c := range p.callers {
		if c.stage == queued && p.lock.conversation.calls < leastVotes {
			p.sim.failf("caller %d has no answer after Timeout, and has voted only %d times", c.id, p.lock.conversation.calls)
		}
	}
}

// settleNear has p's requests reach one server at once, and the others as late as they may.
// news is how long that server's replies take.
func (p *simProcess) settleNear(near int, news time.Duration) {
	far := p.sim.latency
	for _, link := range p.links {
		link.out = far
		link.back = far / 2
	}
	link := p.links[near]
	link.out = far / 20
	link.back = news
}
