package link

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/trust"
)

// WAIT blocks the connection that it is sent on, so calls that replicas must confirm stay off the
// shared one. A pipeline of them borrows a spare connection, and closes it if it times out.
//
// Renewals do not, since on a slow server they would have to wait for a dial, which takes longer than
// their replies. They all share one spare connection, the node's renewing one, which no time-out
// closes. That is safe, since a WAIT speaks for every earlier write on its connection.

// maxWaits bounds the connections to one primary that are borrowed for WAIT.
const maxWaits = 7

// borrows reports whether names are to be sent on a borrowed connection.
func (b *Batch) borrows(names []int) bool {
	doesNotRenew := func(name int) bool {
		need := b.need(name)
		return need != trust.Renewal && need != trust.UrgentRenewal
	}
	return b.Wrote != nil && slices.ContainsFunc(names, doesNotRenew)
}

// connForWait returns a connection for calls that a WAIT is to follow, to the same server as shared.
// With borrow, it is the caller's alone until returnFromWait. Otherwise it is the renewing one.
func (n *Node) connForWait(ctx context.Context, shared *Conn, borrow bool) (conn *Conn, err error) {
	if borrow {
		conn, err = n.borrowForWait(ctx)
	} else {
		conn, err = n.awaitRenewing(ctx)
	}
	if err != nil {
		return nil, n.hintWhoNamed(err)
	}
	if !shared.alive() {
		// The calls were admitted for the peer of shared, and conn may lead to another.
		n.drop(conn)
		if borrow {
			n.returnFromWait(conn)
		}
		return nil, n.hintWhoNamed(unsent(errNodeGone))
	}
	return conn, nil
}

// awaitRenewing returns the renewing connection. If that has ended, a spare one takes its place.
func (n *Node) awaitRenewing(ctx context.Context) (*Conn, error) {
	for {
		if conn := n.renewing.Load(); conn.alive() {
			return conn, nil
		}
		select {
		case conn := <-n.idle:
			if kept := n.keepForRenewals(conn); !kept {
				conn.Close()
			}
		default:
			if err := n.dialingSpare.doForCall(ctx); err != nil {
				return nil, err
			}
		}
	}
}

// keepForRenewals makes conn the renewing connection, unless there is one that is alive.
func (n *Node) keepForRenewals(conn *Conn) (kept bool) {
	old := n.renewing.Load()
	return !old.alive() && n.renewing.CompareAndSwap(old, conn)
}

// borrowForWait returns a spare connection, once fewer than maxWaits are borrowed.
func (n *Node) borrowForWait(ctx context.Context) (*Conn, error) {
	select {
	case n.waits <- struct{}{}:
	case <-ctx.Done():
		return nil, unsent(ctx.Err())
	}
	conn, err := n.spare(ctx, n.dialingSpare.doForCall)
	if err != nil {
		<-n.waits
	}
	return conn, err
}

// returnFromWait keeps conn for the next WAIT, if it is alive. Renewals come first,
// so a hold has a connection to renew on from its grant.
func (n *Node) returnFromWait(conn *Conn) {
	if conn.alive() && !n.keepForRenewals(conn) {
		n.idle <- conn
	}
	<-n.waits
}

// awaitReplicas returns nil once enough replicas have what conn has written. WAIT
// speaks only for the writes of its own connection. writesTook is how long those took.
func (l *Link) awaitReplicas(ctx context.Context, conn *Conn, borrowed bool, writesTook time.Duration) error {
	// A lent client does not notice a connection that dies in a WAIT, or after one that was abandoned.
	// So its WAIT has a limit of ours, and its connection is closed unless the reply comes.
	lent := conn.socket == nil
	if lent {
		if !borrowed {
			ctx = conn.ctx // or one renewal that is given up would close the connection of the rest
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, l.Timeout+2*writesTook)
		defer cancel()
	}
	// WAIT gets half the time, so that the count comes back before the call is given up.
	limitMillis := max(1, l.Timeout.Milliseconds()/2)
	wait := conn.B().Wait().Numreplicas(int64(l.Replicas)).Timeout(limitMillis).Build()
	confirmed, err := conn.Do(ctx, wait).AsInt64()
	if conn.severed.Load() {
		err = errSevered
	}
	switch {
	case err != nil:
		mayOnlyBeSlow := !lent && ctx.Err() != nil
		if errorReply(err) == "" && !mayOnlyBeSlow {
			conn.Close()
		}
		return Classify(fmt.Errorf("WAIT, which Config.Replicas needs: %w", err))
	case confirmed < int64(l.Replicas):
		return &errs.Fault{Err: fmt.Errorf("%d of %d replicas confirmed the write", confirmed, l.Replicas)}
	}
	return nil
}
