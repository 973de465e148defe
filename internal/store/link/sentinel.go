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

// The channels on which a sentinel announces a failover.
const (
	tryFailoverChannel  = "+try-failover"  // it is about to promote a replica
	switchMasterChannel = "+switch-master" // it names a new primary
)

var errSplit = errors.New("the sentinels are split evenly on which server is the primary")

// sentinels put questions to a group's sentinels for a [trust.Sentinels], and end the
// link's session when that has chosen another primary.
//
// rueidis's Sentinel client would follow a failover too. But it believes the first sentinel
// that answers, waits out each silent one in turn, and starts one more retry loop at
// each failure for as long as the primary is down.
type sentinels struct {
	// These are fixed by newSentinels.

	// link is the link whose primary the sentinels name.
	link *Link
	// session has the connections to the sentinels. It is never the link's own session, and lasts as long as the link.
	session *session
	// masterSet is the name by which the sentinels know the group.
	masterSet string
	// given has the addresses of the sentinels in the URL.
	given []string

	// mu guards the fields below it, and the answers in each asker.
	mu sync.Mutex
	// belief takes the answers, and decides. It is nil until the link first tries to connect.
	belief *trust.Sentinels
	// askers has one asker for each address that belief named when actLocked last ran.
	askers map[string]*asker
	// news is closed, and replaced, whenever a sentinel has answered or failed to. It is never nil.
	news chan struct{}
	// choice is the primary that belief chose last. Its Addr is "" while there is none.
	choice trust.Choice
	// follower is the latest session to have been given a primary, and is ended when the choice changes.
	// It may have ended, or still be opening. It is nil until there has been one.
	follower *session
	// followed is the choice that follower was given, or zero.
	followed trust.Choice
}

// An asker stands for the goroutine that asks one sentinel again and again.
type asker struct {
	// hurry signals that the next question is wanted now. It has room for one signal, and never changes.
	hurry chan struct{}
	// stop ends the goroutine. It never changes.
	stop context.CancelFunc

	// sentinels.mu guards these.

	// askedAt is when the latest question was asked that has been answered, or has failed. It is zero until one has.
	askedAt time.Time
	// err is why that question failed, or nil.
	err error
}

// newSentinels takes the dialer for the primary, and changes its copy of that to dial sentinels.
func newSentinels(d dialer) *sentinels {
	own := d.opt.Sentinel
	d.opt.Username = own.Username
	d.opt.Password = own.Password
	d.opt.ClientName = own.ClientName
	d.opt.Dialer = own.Dialer
	d.opt.TLSConfig = own.TLSConfig
	d.opt.SelectDB = 0

	g := &sentinels{
		link:      d.link,
		masterSet: own.MasterSet,
		given:     d.opt.InitAddress,
		askers:    map[string]*asker{},
		news:      make(chan struct{}),
	}
	g.session = newSession(d.link, func(c *Conn, limit time.Duration) error {
		if err := d.dial(c, limit); err != nil {
			return err
		}
		g.subscribe(c)
		return nil
	})
	return g
}

// subscribe subscribes to a sentinel's announcements, which it may deny. Each channel has a command
// of its own, since an ACL that lacks one channel denies a command as a whole.
func (g *sentinels) subscribe(c *Conn) {
	c.SetPubSubHooks(rueidis.PubSubHooks{OnMessage: func(m rueidis.PubSubMessage) { g.hearAnnouncement(c.addr, m) }})
	ctx, cancel := context.WithTimeout(c.ctx, g.link.Timeout)
	defer cancel()
	c.DoMulti(ctx,
		c.B().Subscribe().Channel(switchMasterChannel).Build(),
		c.B().Subscribe().Channel(tryFailoverChannel).Build(),
	)
}

// hearAnnouncement has the sentinel at addr asked at once, if its message is about our group.
func (g *sentinels) hearAnnouncement(addr string, m rueidis.PubSubMessage) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case m.Channel == tryFailoverChannel && strings.HasPrefix(m.Message, "master "+g.masterSet+" "):
		g.belief.Announce(time.Now(), addr)
		g.hurryLocked(addr)
	case m.Channel == switchMasterChannel && strings.HasPrefix(m.Message, g.masterSet+" "):
		g.hurryLocked(addr)
	}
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

// keepAsking is the goroutine of a, which asks the sentinel at addr until ctx ends.
func (g *sentinels) keepAsking(ctx context.Context, addr string, a *asker) {
	node := g.session.node(addr)
	for ctx.Err() == nil {
		asked := time.Now()
		view, err := g.askView(ctx, node, node.tolerance())
		if ctx.Err() != nil {
			return
		}
		interval := g.noteAnswer(addr, a, asked, view, err)

		// If the connection breaks, ask at once. Its subscriptions must be made again, and it may be
		// the first sign of a partition.
		var broken <-chan struct{}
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

// noteAnswer gives the belief a sentinel's view, or else its failure, and acts on the outcome. It
// returns how long to wait before the next question.
func (g *sentinels) noteAnswer(addr string, a *asker, asked time.Time, view trust.View, err error) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	if err == nil {
		g.belief.Hear(now, asked, addr, view)
	} else {
		nothingListens := errors.Is(err, syscall.ECONNREFUSED)
		g.belief.Miss(now, addr, nothingListens)
	}
	a.askedAt = asked
	a.err = err
	g.actLocked()
	close(g.news)
	g.news = make(chan struct{})
	return g.belief.Interval(now, addr)
}

// actLocked carries out what the belief has come to: whom to ask, and which primary to use.
func (g *sentinels) actLocked() {
	before := g.choice
	g.choice = g.belief.Choose(time.Now())
	g.updateAskersLocked()
	if g.follower != nil && !samePrimary(g.choice, before) {
		g.follower.cancel()
		// Even an idle link dials at once, so that its pause is over when a caller comes.
		g.link.opening.start()
	}
}

// updateAskersLocked stops and starts askers, so that there is one for each address that the belief names.
func (g *sentinels) updateAskersLocked() {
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
}

func samePrimary(a, b trust.Choice) bool { return a.Addr == b.Addr && a.Term == b.Term }

// follow returns the primary's address, and has s end once the sentinels name another.
func (g *sentinels) follow(s *session) (string, error) {
	choice, before, err := g.choose(s)
	if err != nil {
		return "", err
	}
	if before.Addr != "" && choice.Term != before.Term {
		g.link.recordOf(onlyPrimary).noteTakeover()
	}
	g.link.Go(func() { g.keepProving(s, choice) })
	return choice.Addr, nil
}

// choose makes s the follower of the sentinels' choice, and returns that choice and the one that the
// follower before s had. It asks all sentinels again. A new primary is taken at once, but the same as
// before only when all have answered, or askNextAfter has passed.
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
		allAsked := g.allAskedSinceLocked(began)
		hasChoice := g.choice.Addr != ""
		if !hasChoice && allAsked {
			return trust.Choice{}, trust.Choice{}, g.failureLocked()
		}
		isNew := !samePrimary(g.choice, g.followed)
		if hasChoice && (isNew || allAsked || time.Since(began) >= askNextAfter) {
			before = g.followed
			g.follower = s
			g.followed = g.choice
			return g.choice, before, nil
		}

		news := g.news
		g.mu.Unlock()
		select {
		case <-news:
		case <-time.After(askNextAfter / 10): // the belief stops waiting for silent sentinels as time passes
		case <-s.ctx.Done():
		}
		g.mu.Lock()
	}
	return trust.Choice{}, trust.Choice{}, errClosed
}

// allAskedSinceLocked reports whether each sentinel has answered, or failed to answer, a question from t or later.
func (g *sentinels) allAskedSinceLocked(t time.Time) bool {
	for _, addr := range g.belief.Addrs() {
		if g.askers[addr].askedAt.Before(t) {
			return false
		}
	}
	return true
}

// failureLocked says why there is no choice, though each sentinel has been asked. If any has
// answered, they are split. Otherwise it gives the error of the first.
func (g *sentinels) failureLocked() error {
	var failure error
	for _, addr := range slices.Backward(g.belief.Addrs()) {
		err := g.askers[addr].err
		if err == nil {
			return errSplit
		}
		failure = Hint(unsent(err), "at the sentinel "+addr)
	}
	return failure
}

// hintWhoNamed adds to a failure to connect which primary was dialed, and who named it.
func (g *sentinels) hintWhoNamed(err error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.choice.Addr == "" {
		return err
	}
	return Hint(err, "the sentinel "+g.choice.NamedBy+" names "+g.choice.Addr+" as the primary")
}

// restarted notes that the primary's address leads to another incarnation, and has all sentinels asked about it.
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
