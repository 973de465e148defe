package link

import (
	"context"
	"errors"
	"strings"

	"github.com/actorlock/actorlock/internal/errs"
)

// maxRedirections ends the chase after a slot on which the nodes disagree.
const maxRedirections = 4

// An attempt is a way of sending some names. Every reason to send a name again is in
// [attempt.next], and each moves a field that only goes one way, so the resending ends.
type attempt struct {
	node   *Node // nil for whichever serves each name
	asking bool  // the node is still importing their slot
	moved  bool  // a redirection has said that the node serves their slot, which the layout may not
	source sourceRule
	singly bool // one name a call

	redirections int
	redialed     bool
	resent       bool // an earlier copy may have run
}

// A sourceRule says which calls carry their script's source, and not its digest.
type sourceRule uint8

const (
	noSource    sourceRule = iota
	firstSource            // the calls behind the first find the script there
	everySource            // unless that first one was refused
)

// redial returns the attempt that follows a dead connection. There is only one.
func (a attempt) redial() attempt {
	a.node, a.asking, a.moved = nil, false, false
	a.redialed = true
	return a
}

// next learns from the error of a call for so many names, and says whether and how to send them again.
func (a attempt) next(ctx context.Context, conn *Conn, err error, names int) (_ attempt, again bool) {
	s, said, fault := a.node.session, errorReply(err), Classify(err)
	a.resent = a.resent || !ranNothing(err)
	if !errs.Lasting(fault) {
		s.link.RefreshLayout()
	}
	if errors.Is(fault, ErrCrossSlot) {
		s.link.crossSlot.Store(true)
	}
	switch to := redirection.FindStringSubmatch(said); {
	case ctx.Err() != nil:
		return a, false
	case strings.HasPrefix(said, "NOSCRIPT"):
		a.source++
		return a, a.source <= everySource
	case to != nil && s.Cluster && to[1] == "ASK" && names > 1:
		// Redis 6.2 says so if any one key has left. The other node would call the rest lost.
		a.singly = true
		return a, true
	case to != nil && s.Cluster:
		addr := a.node.addressOf(to[2], to[3])
		if addr == a.node.Addr { // its name leads to another server by now
			a.node.drop(conn)
		}
		a.node, a.asking, a.source = s.node(addr), to[1] == "ASK", noSource
		if a.moved = !a.asking; a.moved {
			conn.redirected.Store(true)
		}
		a.redirections++
		return a, a.redirections <= maxRedirections
	case said == "" || ((saysReplica(err) || to != nil) && s.leave()):
		return a.redial(), !a.redialed
	}
	// The call may have been refused for the sake of one name, such as a key that the ACL denies.
	a.singly = true
	return a, names > 1 && (errs.Lasting(fault) || SlotIsMoving(err))
}
