package link

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/trust"
)

// send returns when each of names has had its result.
func (l *Link) send(ctx context.Context, b *Batch, a attempt, names []int) {
	more := map[attempt][]int{}
	names, err := l.try(ctx, b, a, names, more)
	if errors.Is(err, errNodeGone) && !a.redialed {
		more[a.redial()] = names
	} else if err != nil {
		b.fail(a, names, err)
	}
	if len(more) > 0 {
		var all sync.WaitGroup // side by side, so that a frozen primary holds up no other
		for a, names := range more {
			all.Go(func() { l.send(ctx, b, a, names) })
		}
		all.Wait()
	}
}

// try sends names in one pipeline. It hands over their results, but for those that it
// adds to more. An error means that it has sent nothing, and comes with the names that it is for.
func (l *Link) try(ctx context.Context, b *Batch, a attempt, names []int, more map[attempt][]int) (unsent []int, err error) {
	if l.warnedAddr.Load() != nil && b.has(names, trust.UrgentRenewal) {
		l.hurry(b.Keys[names[0]])
	}
	if a.moved {
		if lent, ok := l.source.(lentSource); ok {
			lent.meet(ctx, a.node, b.Keys[names[0]])
		}
		a.node, a.moved = a.node.session.followMove(ctx, a.node), false
	}
	if a.node == nil {
		if a.node, err = l.Primary(ctx, b.Keys[names[0]]); err != nil {
			return names, err
		}
		s := a.node.session
		primary := func(name int) string { return s.routes.Load().Primary(b.slot(name)) }
		if s.Cluster && slices.ContainsFunc(names[1:], func(i int) bool { return primary(i) != a.node.Addr }) {
			for _, i := range names {
				a.node = s.node(primary(i))
				more[a] = append(more[a], i)
			}
			return nil, nil
		}
	}
	if lent, ok := l.source.(lentSource); ok && a.node.session.Cluster && !a.node.connected() {
		lent.meet(ctx, a.node, b.Keys[names[0]])
	}
	admitted, conn, err := b.admit(ctx, a, names)
	if err != nil {
		return names, err
	}
	if names = admitted; len(names) == 0 {
		return nil, nil
	}
	if b.Wrote != nil {
		if conn, err = a.node.borrowForWait(ctx, conn); err != nil {
			return names, err
		}
	}
	calls := b.cut(make([][]int, 0, 8), names, conn.Peer(), a.singly, a.node.session.Cluster || l.crossSlot.Load())
	began := time.Now()
	results, wrote := b.exchange(ctx, conn, a, calls, b.mustAskRole(conn, names), make([]Result, 0, 8))
	last := results[len(results)-1].Err

	var unconfirmed error
	if wrote {
		unconfirmed = l.awaitReplicas(ctx, conn, time.Since(began))
	}
	// After a time-out the shared connection may only be slow. Calls go on using it, so
	// that a release stays behind the acquire that it undoes.
	switch late := ctx.Err() != nil; {
	case late && b.Wrote != nil:
		conn.Close()
	case !late && last != nil && errorReply(last) == "":
		a.node.drop(conn)
	}
	if b.Wrote != nil {
		a.node.returnFromWait(conn)
	}

	for i, result := range results {
		if names := calls[i]; result.Err != nil {
			if next, again := a.next(ctx, conn, result.Err, len(names)); again {
				more[next] = append(more[next], names...)
				continue
			}
			result.Err = errs.WithUnsent(Classify(result.Err), !a.resent && ranNothing(result.Err))
		}
		result.Unconfirmed = unconfirmed
		b.mu.Lock()
		b.Receive(calls[i], result)
		b.mu.Unlock()
	}
	return nil, nil
}
