package link

import (
	"context"
	"errors"
	"strings"

	"github.com/actorlock/actorlock/internal/errs"
)

// maxRedirections ends the chase after a slot on which the nodes disagree.
const maxRedirections = 4

// An attempt is a way of sending some names. The zero attempt is the first. It is passed by value,
// and names whose attempts are equal share a pipeline.
//
// Every answer that has a name sent again is in [attempt.next]. Link.send also tries again if the
// name's node was dropped before anything was sent. Each reason moves a field that only goes one
// way, so the resending ends.
type attempt struct {
	// node is where to send. It is nil for whichever node serves each name.
	node *Node
	// asking says that node is still importing the names' slot, so ASKING goes before each call.
	asking bool
	// moved says that a redirection has named node as serving the slot, which the layout may not know yet.
	moved bool
	// scriptSource says which calls carry their script's source. It only rises, until a redirection resets it.
	scriptSource scriptSourceRule
	// singly says that each call has one name. It is never cleared.
	singly bool
	// redirections counts those that have been followed. No attempt is made with more than maxRedirections.
	redirections int
	// redialed says that the names have had their one attempt after a dead connection. It is never cleared.
	redialed bool
	// resent says that an earlier copy of the call may have run. It is never cleared.
	resent bool
}

// A scriptSourceRule says which calls of a pipeline carry their script's source, and not its digest.
// Each NOSCRIPT leads to the next rule.
type scriptSourceRule uint8

const (
	sourceInNone  scriptSourceRule = iota
	sourceInFirst                  // the calls behind the first then find the script there
	sourceInEvery                  // they did not, since the first call was denied or failed
)

// covers reports whether the call at a position in its pipeline carries the source.
func (r scriptSourceRule) covers(position int) bool {
	return r == sourceInEvery || (r == sourceInFirst && position == 0)
}

// next takes the error of a call for so many names on conn, and says whether and how to send them
// again. It also has the link learn what it can from the error.
func (a attempt) next(ctx context.Context, conn *Conn, err error, names int) (_ attempt, again bool) {
	s := a.node.session
	fault := Classify(err)
	s.link.learnFrom(fault)
	if ctx.Err() != nil {
		return a, false
	}
	if !ranNothing(err) {
		a.resent = true
	}

	reply := errorReply(err)
	to, redirected := parseRedirection(reply)
	switch {
	case reply == "": // the connection has failed
		return a.redial(), !a.redialed
	case strings.HasPrefix(reply, "NOSCRIPT"):
		a.scriptSource++
		return a, a.scriptSource <= sourceInEvery
	case redirected && s.Cluster:
		return a.follow(conn, to, names)
	case redirected, saysReplica(err): // the server is not the primary
		if ended := s.leave(); ended {
			return a.redial(), !a.redialed
		}
	}

	// The call may have failed for the sake of one name, such as a key that the ACL denies.
	a.singly = true
	return a, names > 1 && (errs.Lasting(fault) || SlotIsMoving(err))
}

// learnFrom takes the classified error of a call, which may show that the link routes or groups names wrongly.
func (l *Link) learnFrom(fault error) {
	if !errs.Lasting(fault) {
		l.RefreshLayout()
	}
	if errors.Is(fault, ErrCrossSlot) {
		l.crossSlot.Store(true)
	}
}

// follow is next for a call that a Cluster has redirected.
func (a attempt) follow(conn *Conn, to redirection, names int) (_ attempt, again bool) {
	if to.ask && names > 1 {
		// Redis 6.2 says ASK if any one key has left. The other node would call the rest lost.
		a.singly = true
		return a, true
	}
	addr := a.node.addressOf(to.host, to.port)
	if addr == a.node.Addr {
		// A node does not redirect to itself, so this address leads to another server by now.
		a.node.drop(conn)
	}
	a.node = a.node.session.node(addr)
	a.asking = to.ask
	a.moved = !to.ask
	a.scriptSource = sourceInNone
	a.redirections++
	if a.moved {
		conn.redirected.Store(true)
	}
	return a, a.redirections <= maxRedirections
}

// redial returns the attempt that follows a dead connection, which finds its node anew. There is only one.
func (a attempt) redial() attempt {
	a.node = nil
	a.asking = false
	a.moved = false
	a.redialed = true
	return a
}
