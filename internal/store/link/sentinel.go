package link

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/store/trust"
)

var errSplit = errors.New("the sentinels are split evenly on which server is the primary")

// sentinels put questions to a group's sentinels for a [trust.Sentinels], and end the
// link's session when that has chosen another primary.
//
// rueidis's Sentinel client would follow a failover too. But it believes the first sentinel
// that answers, waits out each silent one in turn, and starts one more retry loop at
// each failure for as long as the primary is down.
type sentinels struct {
	link    *Link
	session *session // for the connections to the sentinels; it lasts as long as the link
	set     string
	given   []string

	mu     sync.Mutex
	belief *trust.Sentinels  // nil until the link first connects
	askers map[string]*asker // one for each address that belief names
	news   chan struct{}     // closed, and replaced, whenever a sentinel has answered or failed to

	choice   trust.Choice // the latest
	followed trust.Choice // that of follower
	follower *session     // the link's latest, which may have ended or be opening
}

// An asker is the goroutine that asks one sentinel again and again.
type asker struct {
	hurry chan struct{} // signals that the next question is wanted now
	stop  context.CancelFunc

	// The mutex of the sentinels guards these.
	askedAt time.Time // of the latest question that has been answered, or has failed
	err     error     // of that question
}

func newSentinels(d dialer) *sentinels {
	own := d.opt.Sentinel
	d.opt.Username, d.opt.Password, d.opt.ClientName = own.Username, own.Password, own.ClientName
	d.opt.Dialer, d.opt.TLSConfig, d.opt.SelectDB = own.Dialer, own.TLSConfig, 0
	g := &sentinels{link: d.link, set: own.MasterSet, given: d.opt.InitAddress, askers: map[string]*asker{}, news: make(chan struct{})}
	g.session = newSession(d.link, func(c *Conn, limit time.Duration) error {
		err := d.dial(c, limit)
		if err == nil {
			g.listen(c, c.addr)
		}
		return err
	})
	return g
}

// listen subscribes to a sentinel's announcements, which it may refuse. Each has a command of
// its own, since an ACL that lacks one channel refuses a command as a whole.
func (g *sentinels) listen(c *Conn, addr string) {
	c.SetPubSubHooks(rueidis.PubSubHooks{OnMessage: func(m rueidis.PubSubMessage) {
		g.mu.Lock()
		defer g.mu.Unlock()
		if m.Channel == "+try-failover" && strings.HasPrefix(m.Message, "master "+g.set+" ") {
			g.belief.Announce(time.Now(), addr)
			g.hurryLocked(addr)
		} else if m.Channel == "+switch-master" && strings.HasPrefix(m.Message, g.set+" ") {
			g.hurryLocked(addr)
		}
	}})
	ctx, cancel := context.WithTimeout(c.ctx, g.link.Timeout)
	defer cancel()
	c.DoMulti(ctx, c.B().Subscribe().Channel("+switch-master").Build(), c.B().Subscribe().Channel("+try-failover").Build())
}

// hurryLocked has the sentinels at addrs asked now.
func (g *sentinels) hurryLocked(addrs ...string) {
	for _, addr := range addrs {
		if a := g.askers[addr]; a != nil {
			select {
			case a.hurry <- struct{}{}:
			default:
			}
		}
	}
}

// keepAsking runs until ctx ends.
func (g *sentinels) keepAsking(ctx context.Context, addr string, a *asker) {
	node := g.session.node(addr)
	for ctx.Err() == nil {
		asked := time.Now()
		view, err := g.ask(ctx, node, node.tolerance())
		if ctx.Err() != nil {
			return
		}
		g.mu.Lock()
		now := time.Now()
		if err == nil {
			g.belief.Hear(now, asked, addr, view)
		} else {
			g.belief.Miss(now, addr, errors.Is(err, syscall.ECONNREFUSED))
		}
		a.askedAt, a.err = asked, err
		g.actLocked()
		close(g.news)
		g.news = make(chan struct{})
		interval := g.belief.Interval(now, addr)
		g.mu.Unlock()

		var broken <-chan struct{} // its subscriptions must be made again, and it may be the first sign of a partition
		if err == nil {
			broken = node.shared.Load().ctx.Done()
		}
		select {
		case <-time.After(interval):
		case <-a.hurry:
		case <-broken:
		case <-ctx.Done():
		}
	}
}

// actLocked carries out what the belief has come to: whom to ask, and which primary to use.
func (g *sentinels) actLocked() {
	before := g.choice
	g.choice = g.belief.Choose(time.Now())
	addrs := g.belief.Addrs()
	for addr, a := range g.askers {
		if !slices.Contains(addrs, addr) {
			a.stop()
			g.session.forget(addr)
			delete(g.askers, addr)
		}
	}
	for _, addr := range addrs {
		if g.askers[addr] == nil {
			ctx, stop := context.WithCancel(g.session.ctx)
			a := &asker{hurry: make(chan struct{}, 1), stop: stop}
			g.askers[addr] = a
			g.link.Go(func() { g.keepAsking(ctx, addr, a) })
		}
	}
	if g.follower != nil && !samePrimary(g.choice, before) {
		g.follower.cancel()
		// Even an idle link dials at once, so that its pause is over when a caller comes.
		g.link.opening.start()
	}
}

func samePrimary(a, b trust.Choice) bool { return a.Addr == b.Addr && a.Term == b.Term }

// follow returns the primary's address, and has s end once the sentinels name another.
func (g *sentinels) follow(s *session) (string, error) {
	choice, before, err := g.choose(s)
	if err != nil {
		return "", err
	}
	if before.Addr != "" && choice.Term != before.Term {
		g.link.recordOf("").tell((*trust.Primary).Succeed)
	}
	g.link.Go(func() { g.keepProving(s, choice) })
	return choice.Addr, nil
}

// choose asks all sentinels again, unless they have just named a new primary, and makes s the
// follower of the choice. It also returns what the follower before s followed.
func (g *sentinels) choose(s *session) (choice, before trust.Choice, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	began := time.Now()
	if g.belief == nil {
		g.belief = trust.NewSentinels(began, g.given)
	}
	g.hurryLocked(g.belief.Addrs()...)
	for s.ctx.Err() == nil {
		g.actLocked()
		allAsked := !slices.ContainsFunc(g.belief.Addrs(), func(addr string) bool { return g.askers[addr].askedAt.Before(began) })
		switch {
		case g.choice.Addr == "" && allAsked:
			return choice, before, g.failureLocked()
		case g.choice.Addr == "":
		case allAsked || !samePrimary(g.choice, g.followed) || time.Since(began) >= askNextAfter:
			before = g.followed
			g.follower, g.followed = s, g.choice
			return g.choice, before, nil
		}
		news := g.news
		g.mu.Unlock()
		select {
		case <-news:
		case <-time.After(askNextAfter / 10):
		case <-s.ctx.Done():
		}
		g.mu.Lock()
	}
	return choice, before, errClosed
}

// failureLocked says why there is no choice, though each sentinel has been asked.
func (g *sentinels) failureLocked() (err error) {
	for _, addr := range slices.Backward(g.belief.Addrs()) {
		if err = g.askers[addr].err; err == nil {
			return errSplit
		}
		err = Hint(unsent(err), "at the sentinel "+addr)
	}
	return err
}

// hintWhoNamed adds to a failure to connect which primary was dialled, and who named it.
func (g *sentinels) hintWhoNamed(err error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.choice.Addr == "" {
		return err
	}
	return Hint(err, "the sentinel "+g.choice.NamedBy+" names "+g.choice.Addr+" as the primary")
}

// restarted notes that the primary's address leads to another run.
func (g *sentinels) restarted() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.belief.Restarted(time.Now())
	g.hurryLocked(g.belief.Addrs()...)
}

// admit returns why a call may not be sent to the primary now, or nil.
func (g *sentinels) admit(need trust.Need) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.belief.Admit(time.Now(), need)
}
