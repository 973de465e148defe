package trust_test

import (
	"slices"
	"strings"

	"github.com/actorlock/actorlock/internal/store/trust"
)

// metAtURL is the one excuse for a script that is sent to another Cluster.
const metAtURL excuse = "a stranger is used: it was the first to answer at the URL"

var clusterPaths = []string{
	"a replica is promoted", "a successor is found", "a new lock sits out the pause",
	"a stranger's layout is refused", "a stranger is refused at the dial", "a process starts afresh from the URL",
	"a hold is renewed at a node that imports it", "a hold is lost: its key is gone", string(holderLate),
}

func (l *clusterLink) recordLayout(layout trust.Layout) {
	l.oursAt = l.p.now
	for _, slots := range layout {
		for _, n := range slots.Nodes {
			// A node keeps the name at which it is connected.
			addr := strings.TrimSuffix(n.Addr, byName)
			l.namedAt[addr] = l.p.now
			l.namedAt[addr+byName] = l.p.now
		}
	}
}

// checkDial fails a process that dials an address which has been in none of its layouts for a while.
func (l *clusterLink) checkDial(addr string) {
	namedAt, named := l.namedAt[addr]
	if slices.Contains(l.p.url, addr) {
		return
	}
	if !named || l.oursAt-namedAt > promisedAbsence+answerLife {
		l.p.failf("%s dials %s, which nobody has named since %v", l.p.host.name, addr, namedAt)
	}
}

func (l *clusterLink) checkSend(c *call) {
	to := c.route.conn.peer
	switch {
	case !to.stranger:
	case l.stranded() == staysWithStranger:
		l.p.note(string(metAtURL))
	default:
		l.p.failf("%s sends %s to the stranger %s", l.p.host.name, c.script, to.name)
	}
}

// checkVerdict fails a process that believes the layout of another Cluster.
func (l *clusterLink) checkVerdict(from *server, ours bool) {
	if ours && from.node.founder != l.founder {
		l.p.failf("%s believes the layout of the stranger %s", l.p.host.name, from.name)
	}
}

// checkFreshStart fails a process that gives up its Cluster for less than the whole URL, or most of it and a wait.
func (l *clusterLink) checkFreshStart(strangers int) {
	l.p.note("a process starts afresh from the URL")
	waited := l.p.now-l.oursAt >= promisedAbsence
	if strangers < len(l.p.url) && (2*strangers <= len(l.p.url) || !waited) {
		l.p.failf("%s gives up its Cluster, with others at %d of the URL's addresses", l.p.host.name, strangers)
	}
}

func (l *clusterLink) stranded() excuse {
	if l.founder != nil && l.founder.stranger {
		return staysWithStranger
	}
	return ""
}
