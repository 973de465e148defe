package link

import (
	"regexp"
	"strconv"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/trust"
)

// A primary that is cut off from its sentinels may have been replaced, and is not told. While no
// sentinel vouches for it, the proof that it has not been is that it still hears its replicas, since
// one of those would have been promoted. This file asks it, and [trust.Sentinels.Look] decides.

// proofRetryPause follows a question to the primary that could not be sent, or got no answer.
const proofRetryPause = 100 * time.Millisecond

// replicaLag matches the line of a replica that is online, in INFO replication. Its group is the lag in seconds.
var replicaLag = regexp.MustCompile(`(?m)^slave\d+:.*\bstate=online\b.*\blag=(\d+)`)

// keepProving asks the primary of s about its replicas whenever the proof needs that, until s ends.
func (g *sentinels) keepProving(s *session, choice trust.Choice) {
	node := s.node(choice.Addr)
	for s.ctx.Err() == nil {
		g.mu.Lock()
		wait := time.Until(g.belief.LookDue())
		news := g.news
		g.mu.Unlock()
		if wait > 0 {
			select {
			case <-time.After(wait):
			case <-news: // a sentinel's answer may change when the question is due
			case <-s.ctx.Done():
			}
			continue
		}

		look, answered := node.askAboutReplicas()
		if !answered {
			Sleep(s.ctx, proofRetryPause)
			continue
		}
		g.mu.Lock()
		deposed := g.belief.Look(time.Now(), choice.Term, look)
		g.mu.Unlock()
		if deposed {
			g.link.Logger.Warn("actorlock: the primary is cut off from its sentinels and replicas, "+
				"and may have been replaced", "server", node.Addr)
			g.link.checking.start()
		}
	}
}

// askAboutReplicas asks the primary which replicas it hears. A lasting error counts as an answer,
// which is that it will not say.
//
// It dials nothing: a link with no connection has no holds to lose by that, or is redialing. It waits
// as long as a renewal may, or a slow primary would keep its holds with no proof.
func (n *Node) askAboutReplicas() (look trust.Look, answered bool) {
	conn := n.shared.Load()
	if !conn.alive() {
		return look, false
	}
	look.Asked = time.Now()
	info, err := conn.Do(conn.ctx, conn.B().Info().Section("replication").Build()).ToString()
	if err != nil {
		look.Denied = errs.Lasting(Classify(err))
		return look, look.Denied
	}
	for _, match := range replicaLag.FindAllStringSubmatch(info, -1) {
		seconds, _ := strconv.Atoi(match[1])
		look.Lags = append(look.Lags, time.Duration(seconds)*time.Second)
	}
	return look, true
}
