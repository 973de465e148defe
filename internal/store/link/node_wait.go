package link

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/trust"
)

// WAIT blocks the connection that it is sent on, so calls that replicas must confirm stay off the
// shared one. A pipeline of them borrows a spare connection, and closes it if it times out.
//
// On a slow server that would starve the renewals: callers' time-outs close the connections, and to
// dial another takes longer than a hold can wait. So one connection, the reserve, is kept for
// pipelines that only renew. They may even use it together, since a WAIT speaks for every earlier
// write on its connection. But that is the last resort. If they always did:
//  1. A replica lags, and a renewal queues behind the WAITs of several others.
//  2. Its lock is broken. A lock has one call at a time, so the holder cannot ask about that.
//  3. The broken key expires, and a rival enters.

// maxWaits bounds the connections to one primary that are borrowed for WAIT.
const maxWaits = 7

// onlyRenews reports whether all of names are renewals.
func (b *Batch) onlyRenews(names []int) bool {
	doesNotRenew := func(name int) bool {
		need := b.need(name)
		return need != trust.Renewal && need != trust.UrgentRenewal
	}
	return !slices.ContainsFunc(names, doesNotRenew)
}

// connForWait returns a connection for calls that a WAIT is to follow, to the same server as
// shared. The caller must give it to returnFromWait.
func (n *Node) connForWait(ctx context.Context, shared *Conn, onlyRenews bool) (conn *Conn, err error) {
	if onlyRenews {
		conn, err = n.connForRenewals(ctx)
	} else {
		conn, err = n.borrow(ctx)
	}
	if err != nil {
		return nil, n.hintWhoNamed(err)
	}
	if !shared.alive() {
		// The calls were admitted for the peer of shared, and conn may lead to another.
		if conn.borrowed() {
			n.drop(conn)
		}
		n.returnFromWait(conn)
		return nil, n.hintWhoNamed(unsent(errNodeGone))
	}
	return conn, nil
}

// connForRenewals returns the reserve if nobody is using it, and otherwise borrows a connection.
// If that is slow, it returns the reserve all the same.
func (n *Node) connForRenewals(ctx context.Context) (*Conn, error) {
	reserve, err := n.awaitReserve(ctx)
	if err != nil {
		return nil, err
	}
	if wasFree := reserve.renewals.CompareAndSwap(0, 1); wasFree {
		return reserve, nil
	}
	soon, cancel := context.WithTimeout(ctx, n.session.link.Timeout/4)
	defer cancel()
	conn, err := n.borrow(soon)
	tooSlow := err != nil && soon.Err() != nil
	if !tooSlow {
		return conn, err
	}
	reserve.renewals.Add(1)
	return reserve, nil
}

// awaitReserve returns the reserve. If that has ended, a spare connection takes its place.
func (n *Node) awaitReserve(ctx context.Context) (*Conn, error) {
	for {
		if reserve := n.reserve.Load(); reserve.alive() {
			return reserve, nil
		}
		select {
		case conn := <-n.idle:
			if kept := n.keepAsReserve(conn); !kept {
				conn.Close() // another renewal was first, and there may be no room to put this one back
			}
		default:
			if err := n.dialingSpare.doForCall(ctx); err != nil {
				return nil, err
			}
		}
	}
}

// borrow returns a spare connection that is the caller's alone, once fewer than maxWaits are borrowed.
func (n *Node) borrow(ctx context.Context) (*Conn, error) {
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

// borrowed reports whether a connection that the caller has from connForWait is not the reserve.
func (c *Conn) borrowed() bool { return c.renewals.Load() == 0 }

// returnFromWait keeps conn for the next WAIT, if it is alive. A borrowed one becomes the reserve
// if there is none, so a hold has that from its grant.
func (n *Node) returnFromWait(conn *Conn) {
	if !conn.borrowed() {
		conn.renewals.Add(-1)
		return
	}
	if conn.alive() && !n.keepAsReserve(conn) {
		n.idle <- conn
	}
	<-n.waits
}

// keepAsReserve makes conn the reserve, unless there is one that is alive.
func (n *Node) keepAsReserve(conn *Conn) (kept bool) {
	old := n.reserve.Load()
	return !old.alive() && n.reserve.CompareAndSwap(old, conn)
}

// servesWait reports whether conn is neither the shared connection nor one for subscriptions.
func (n *Node) servesWait(conn *Conn) bool { return conn != n.shared.Load() && !conn.subscribes.Load() }

// severWaitConns is for a successor whose peer gives no RunID. The connections for WAIT may lead to
// another server than it does, and enroll cannot tell.
func (n *Node) severWaitConns(successor *Conn) {
	for conn := range n.eachConn {
		if conn != successor && n.servesWait(conn) {
			conn.sever()
		}
	}
}

// closesAtTimeout reports whether to close a connection for WAIT when the caller's pipeline on it has
// timed out. The reserve may only be slow, and supervise finds out if it is dead. But a lent
// client's own pings may take longer to find that than a hold can wait, so its reserve is kept only
// for the sake of other pipelines on it.
func (c *Conn) closesAtTimeout() bool {
	lent := c.socket == nil
	return c.borrowed() || (lent && c.renewals.Load() == 1)
}

// awaitReplicas returns nil once enough replicas have what conn has written. WAIT
// speaks only for the writes of its own connection. writesTook is how long those took.
func (l *Link) awaitReplicas(ctx context.Context, conn *Conn, writesTook time.Duration) error {
	unpinged := conn.waitsUnpinged()
	if unpinged { // nothing else would notice if the connection died
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, l.Timeout+2*writesTook)
		defer cancel()
	}
	confirmed, err := conn.Do(ctx, l.waitCommand(conn)).AsInt64()
	if conn.severed.Load() {
		err = errSevered
	}
	switch {
	case err != nil:
		mayOnlyBeSlow := !unpinged && ctx.Err() != nil
		if errorReply(err) == "" && !mayOnlyBeSlow {
			conn.Close()
		}
		return Classify(fmt.Errorf("WAIT, which Config.Replicas needs: %w", err))
	case confirmed < int64(l.Replicas):
		return &errs.Fault{Err: fmt.Errorf("%d of %d replicas confirmed the write", confirmed, l.Replicas)}
	}
	return nil
}

// waitCommand builds a WAIT. It gets half of Timeout, so that the count comes back before the call is given up.
func (l *Link) waitCommand(conn *Conn) rueidis.Completed {
	limitMillis := max(1, l.Timeout.Milliseconds()/2)
	if conn.waitsUnpinged() {
		return conn.B().Wait().Numreplicas(int64(l.Replicas)).Timeout(limitMillis).Build()
	}
	return conn.B().Arbitrary("WAIT").Args(strconv.Itoa(l.Replicas), strconv.FormatInt(limitMillis, 10)).Build()
}

// waitsUnpinged reports whether rueidis is told that a WAIT on c blocks, so that it sends no ping meanwhile.
//
// As a rule it is not, since only pings can tell a slow connection from a dead one. But a lent client's
// ping has a time limit, which a WAIT may outlast. So only its reserve is pinged.
func (c *Conn) waitsUnpinged() bool { return c.socket == nil && c.borrowed() }
