package lock

import (
	"fmt"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/quorum"
)

// A simProcess is the shell of a lock in a sim, as lockActor is in the world.
type simProcess struct {
	sim    *sim
	name   string
	rate   float64 // of its clock
	cfg    Config
	sender store.Sender
	links  []*simLink // by server

	shell       // whose lock is nil while there would be no actor
	closed      bool
	dead        bool
	pausedUntil time.Duration
	cutUntil    time.Duration // all its requests fail together
	serial      int64
	alarm       Instant
	listening   [2]bool // asked for
	reachable   bool
	polling     bool

	callers     []*simCaller // that still expect an answer or hold the lock, oldest first
	turnBegan   Instant
	inheritedAt Instant // when a caller last began on a key that it inherited
	unsettled   int     // requests, and copies, that may yet run or be answered
	processChecks
}

func (s *sim) startProcess() *simProcess {
	p := &simProcess{sim: s, name: fmt.Sprint("p", len(s.processes)), rate: pick(s, 0.991, 1, 1.009), cfg: s.cfg, alarm: Never}
	p.cfg.Process, p.cfg.Epoch = p.name, epoch
	p.cfg.Blank = blank
	p.cfg.Jitter = func(d time.Duration) time.Duration { return d - s.upTo(d/2) }
	p.cfg.MayAskEarly = func(Instant, time.Duration) bool {
		s.tally["early asks"]++
		return !s.fault(1)
	}
	var members []quorum.Member
	for _, server := range s.servers {
		p.links = append(p.links, &simLink{process: p, server: server})
		members = append(members, quorum.Member{Name: server.name, Sender: p.links[len(p.links)-1]})
	}
	if p.sender = p.links[0]; len(members) > 1 {
		p.sender = quorum.NewVoter(members, time.Minute, p)
	}
	s.processes = append(s.processes, p)
	s.logf(p, "starts, with a clock rate of %v", p.rate)
	return p
}

func (p *simProcess) now() Instant { return Instant(float64(p.sim.now) * p.rate) }

// when returns the moment, on Redis's clock, at which p's shows t.
func (p *simProcess) when(t Instant) time.Duration { return time.Duration(float64(t)/p.rate) + 2 }

// Now and AfterFunc are the clock of the process's quorum.
func (p *simProcess) Now() time.Time { return epoch.Add(time.Duration(p.now())) }

func (p *simProcess) AfterFunc(d time.Duration, f func()) (stop func() bool) {
	due := true
	stop = func() (stopped bool) { stopped, due = due, false; return stopped }
	p.sim.after(p.when(p.now().add(d))-p.sim.now, p, func() {
		if stop() {
			f()
		}
	})
	return stop
}

// send reports false if the lock has retired.
func (p *simProcess) send(e Event) bool {
	if p.lock == nil {
		return false
	}
	alarm := p.step(p, p.now(), e)
	if replied, ok := e.(Replied); ok {
		p.reuse(replied.Call)
	}
	for channel, on := range p.shell.listening() {
		if on != p.listening[channel] {
			p.listen(store.Channel(channel), on)
		}
	}
	if due := p.lock.NoticesDue(); !p.reachable && due <= p.now() {
		p.hearNotices()
	} else if !p.reachable {
		alarm = min(alarm, due)
	}
	if s := p.sim; s.deaf && p.reachable && !p.polling && p.lock.held() {
		p.polling = true
		s.after(s.upTo(250*time.Millisecond), p, p.poll)
	}
	if alarm <= p.now() {
		p.sim.failf("%s left something due at %v undone", p.name, alarm)
	}
	p.setAlarm(alarm)
	if err := p.lock.checkInvariants(p.now()); err != nil {
		p.sim.failf("in %s it is not so that %v", p.name, err)
	}
	if slices.ContainsFunc(p.callers, (*simCaller).hasNews) {
		for _, c := range slices.Clone(p.callers) {
			c.collect()
		}
	}
	if p.lock.Idle() {
		p.lock, p.alarm, p.serial = nil, Never, p.lock.Serial()
	}
	return true
}

// A simCall is a call and the process that hears of it.
type simCall struct {
	*Call
	process *simProcess
}

func (p *simProcess) submit(c *Call) store.Pending {
	if p.sim.trace != nil {
		p.sim.logf(p, "makes %s", describe(&c.Request))
	}
	if c.Op == store.Renew && c.Serial > c.Since && !c.Keep.Shared {
		p.sim.tally["check-ins"]++
	}
	p.sim.steerCall(p, c)
	return p.sender.Submit(&c.Request, c.Class, simCall{c, p})
}

func (c simCall) Receive(reply store.Reply, err error) {
	p := c.process
	if p.sim.trace != nil {
		p.sim.logf(p, "hears of %v #%d: outcome %d found=%v permits=%d wait=%v %v", c.Op, c.Serial, reply.Outcome, reply.Found, reply.Permits, reply.Wait, err)
	}
	if c.Op == store.Acquire && reply.Outcome == store.Done {
		p.turnBegan = p.now()
	}
	if reply.Outcome == store.Split && c.Place.Patience == 0 {
		p.sim.tally["split tries"]++
	}
	p.sim.checkReply(p, c.Call, reply)
	p.send(answered(c.Call, reply, err))
}

func describe(r *store.Request) string {
	return fmt.Sprintf("%v #%d since=%d keep=%v want=%v place=%v standIn=%v", r.Op, r.Serial, r.Since, r.Keep, r.Want, r.Place, r.StandIn)
}

func (p *simProcess) setAlarm(at Instant) {
	if at >= p.alarm {
		return
	}
	p.alarm = at
	p.sim.after(p.when(at)-p.sim.now, p, func() {
		if p.alarm == at {
			p.alarm = Never
			p.send(Ticked{})
		}
	})
}

func (p *simProcess) listen(channel store.Channel, on bool) {
	s := p.sim
	p.listening[channel] = on
	if s.deaf {
		if on {
			s.after(s.delay()+s.upTo(3*s.latency), p, func() { p.send(Deafened{channel, true}) })
		}
		return
	}
	for _, link := range p.links {
		s.after(s.delay()+s.upTo(3*s.latency), nil, func() {
			if link.subscribed[channel] = p.listening[channel]; link.subscribed[channel] {
				s.transmit(p, func() { p.hear(message{}) })
			}
		})
	}
}

func (p *simProcess) hearNotices() {
	s := p.sim
	p.reachable = true
	if s.deaf {
		return // see poll
	}
	for _, link := range p.links {
		s.after(s.delay()+s.upTo(3*s.latency), nil, func() {
			link.reachable = true
			s.transmit(p, func() { p.hear(message{notice: true}) })
		})
	}
}

// poll stands in for notices, as a deaf store does, for as long as the process holds the lock.
func (p *simProcess) poll() {
	s := p.sim
	if p.polling = p.lock != nil && p.lock.held(); !p.polling {
		return
	}
	for _, server := range s.servers {
		if server.do(p.name, &store.Request{Op: store.Check}).Outcome == store.Lost {
			s.tally["polled notices"]++
			s.transmit(p, func() { p.send(Noticed{}) })
		}
	}
	s.after(250*time.Millisecond, p, p.poll)
}

func (p *simProcess) hear(m message) {
	if p.sim.trace != nil {
		p.sim.logf(p, "hears %+v", m)
	}
	if m.notice {
		p.send(Noticed{})
	} else {
		p.send(Woken{m.inherited})
		p.sim.steerWake(p)
	}
}

func (p *simProcess) report(what Incident) {
	p.sim.tally[incidentNames[what]]++
	if c := p.lock.conversation.call; what == HandedOff && c != nil && c.Op == store.Renew && c.Made < p.now() {
		p.sim.tally["handoffs during a check-in"]++
	}
	if what > HandedOff || !p.lock.tenure.lease.inherited {
		return
	}
	if p.inheritedAt = p.now(); what == GrantedByRedis {
		p.turnBegan = p.now()
		p.sim.tally["inheritances"]++
	}
}
