package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
)

// sentinels find a group's primary, and end a session when it has another.
//
// rueidis's Sentinel client would do that too. But it believes the first sentinel
// that answers, waits out each silent one in turn, and starts one more retry loop at
// each failure for as long as the primary is down.
type sentinels struct {
	session *session // for the connections to the sentinels; it lasts as long as the link
	set     string
	given   []string
	news    chan struct{} // signals that one has announced a failover
	epoch   atomic.Int64  // of the last view that was believed

	mu    sync.Mutex
	addrs []string        // those given, and those that they have named
	ids   map[string]bool // of those that they have named
}

// A view is what one sentinel says. Each failover has a higher epoch than the last.
type view struct {
	primary string
	epoch   int64
	err     error
}

func newSentinels(d dialer) *sentinels {
	own := d.opt.Sentinel
	d.opt.Username, d.opt.Password, d.opt.ClientName = own.Username, own.Password, own.ClientName
	d.opt.Dialer, d.opt.TLSConfig, d.opt.SelectDB = own.Dialer, own.TLSConfig, 0
	g := &sentinels{
		set: own.MasterSet, given: d.opt.InitAddress, news: make(chan struct{}, 1),
		addrs: slices.Clone(d.opt.InitAddress), ids: map[string]bool{},
	}
	g.session = newSession(d.link, func(c *Conn, addr string) error {
		err := d.dial(c, addr)
		if err == nil {
			g.listen(c)
		}
		return err
	})
	return g
}

// listen subscribes to a sentinel's announcements. They only speed things up, so it may refuse.
func (g *sentinels) listen(c *Conn) {
	c.SetPubSubHooks(rueidis.PubSubHooks{OnMessage: func(m rueidis.PubSubMessage) {
		if strings.HasPrefix(m.Message, g.set+" ") {
			select {
			case g.news <- struct{}{}:
			default:
			}
		}
	}})
	ctx, cancel := context.WithTimeout(c.ctx, g.session.link.Timeout)
	defer cancel()
	c.Do(ctx, c.B().Subscribe().Channel("+switch-master").Build())
}

// follow returns the primary's address, and ends s once the sentinels name another.
// While none answers, s goes on.
func (g *sentinels) follow(s *session) (string, error) {
	found := g.find(s.ctx)
	if found.err != nil {
		return "", found.err
	}
	s.link.Go(func() {
		defer s.cancel()
		for now := found; s.ctx.Err() == nil && (now.err != nil || now.primary == found.primary); now = g.find(s.ctx) {
			select {
			case <-g.news:
			case <-time.After(topologyRefresh):
			case <-s.ctx.Done():
			}
		}
	})
	node := s.node(found.primary)
	err := node.replace()
	if err == nil && node.shared.Load().role == "replica" {
		err = fmt.Errorf("a sentinel names %s, which is not a primary", node.Addr)
	}
	return node.Addr, err
}

// find asks every sentinel, and returns the latest view. After the first answer the others
// get only a moment, unless it is older than what was believed before. Otherwise:
//
//  1. Sentinel A misses a failover, and the old primary stays up.
//  2. This process hears of the new primary from B, and takes a lock there.
//  3. A answers before B. The process goes back, and shares no lock with the others.
//
// An older view wins only when no sentinel with a newer is there, as after the group
// has been set up anew.
func (g *sentinels) find(ctx context.Context) view {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	best, views, began := view{err: rueidis.ErrNoAddr, epoch: -1}, make(chan view), time.Now()
	var enough <-chan time.Time
asking:
	for asked, answered := 0, 0; ; answered++ {
		g.mu.Lock()
		fresh := g.addrs[asked:] // an answer may have named more sentinels
		g.mu.Unlock()
		for _, addr := range fresh {
			g.session.link.Go(func() { offer(ctx, views, g.ask(ctx, addr)) })
		}
		if asked += len(fresh); answered == asked {
			break
		}
		if enough == nil && best.epoch >= g.epoch.Load() {
			enough = time.After(max(askNextAfter, time.Since(began))) // those just named have yet to be dialled
		}
		select {
		case v := <-views:
			if v.epoch > best.epoch || answered == 0 {
				best = v
			}
		case <-enough:
			break asking
		case <-ctx.Done():
			return view{err: errDeposed}
		}
	}
	if best.err == nil {
		g.epoch.Store(best.epoch)
	}
	return best
}

// ask returns a sentinel's view, and learns of the others from it.
func (g *sentinels) ask(ctx context.Context, addr string) view {
	c, err := g.session.node(addr).Conn(ctx)
	if err != nil {
		return view{err: hint(err, "at the sentinel "+addr), epoch: -1}
	}
	ctx, cancel := context.WithTimeout(ctx, g.session.link.Timeout)
	defer cancel()
	// MASTER has an address too, but keeps the old one until a failover is quite over.
	replies := c.DoMulti(ctx, c.B().Arbitrary("SENTINEL", "MYID").Build(), c.B().Arbitrary("SENTINEL", "MASTER", g.set).Build(),
		c.B().SentinelGetMasterAddrByName().Master(g.set).Build(), c.B().SentinelSentinels().Master(g.set).Build())
	id, _ := replies[0].ToString()
	state, _ := replies[1].AsStrMap()
	primary, errPrimary := replies[2].AsStrSlice()
	others, err := replies[3].ToArray()

	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case err != nil || len(primary) != 2:
		return view{err: cmp.Or(err, errPrimary, errors.New("a sentinel named no primary")), epoch: -1}
	case !g.ids[id] && !slices.Contains(g.given, addr):
		// Addresses are used again, and most groups are called mymaster.
		return view{err: fmt.Errorf("%s is no longer the sentinel that it was", addr), epoch: -1}
	}
	for _, other := range others {
		named, _ := other.AsStrMap()
		g.ids[named["runid"]] = named["runid"] != ""
		if addr := net.JoinHostPort(named["ip"], named["port"]); !slices.Contains(g.addrs, addr) {
			g.addrs = append(g.addrs, addr)
		}
	}
	epoch, _ := strconv.ParseInt(state["config-epoch"], 10, 64)
	return view{primary: net.JoinHostPort(primary[0], primary[1]), epoch: epoch}
}
