package link

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/scripts"
)

// maxRedirections ends the chase after a slot on which the nodes disagree.
const maxRedirections = 4

// An attempt is a way of sending some names. Every reason to send a name again is in
// [attempt.next], and each moves a field that only goes one way, so the resending ends.
type attempt struct {
	node   *Node // nil for whichever serves each name
	asking bool  // the node is still importing their slot
	source sourceRule
	singly bool // one name a call

	redirections int
	redialled    bool
	resent       bool // an earlier copy may have run
}

// A sourceRule says which calls carry their script's source, and not its digest.
type sourceRule uint8

const (
	noSource    sourceRule = iota
	firstSource            // the calls behind the first find the script there
	everySource            // unless that first one was refused
)

// attempts are the names that must be sent, by how.
type attempts map[attempt][]int

func (m *attempts) add(a attempt, names ...int) {
	if *m == nil {
		*m = attempts{}
	}
	(*m)[a] = append((*m)[a], names...)
}

// send returns when each of names has had its result.
func (l *Link) send(ctx context.Context, b *Batch, a attempt, names []int) {
	var more attempts
	var err error
	if a.node == nil {
		if a.node, err = l.Primary(ctx, b.Keys[names[0]]); err == nil {
			more = b.spread(a, names)
		}
	}
	if err == nil && more == nil {
		more, err = l.exchange(ctx, b, a, names)
	}
	if errors.Is(err, errSessionEnded) && !a.redialled {
		a.node, a.asking, a.redialled = nil, false, true
		more.add(a, names...)
	} else if err != nil {
		b.mu.Lock()
		b.Receive(names, Result{Err: errs.WithUnsent(err, !a.resent), Resent: a.resent})
		b.mu.Unlock()
	}
	if more != nil {
		l.sendEach(ctx, b, more)
	}
}

// sendEach makes attempts side by side, so that a frozen primary holds up no other.
func (l *Link) sendEach(ctx context.Context, b *Batch, each attempts) {
	var all sync.WaitGroup
	for a, names := range each {
		all.Go(func() { l.send(ctx, b, a, names) })
	}
	all.Wait()
}

// spread returns an attempt for each primary of names, or nil if a's is the only one.
func (b *Batch) spread(a attempt, names []int) (each attempts) {
	s := a.node.session
	if s.Cluster && slices.ContainsFunc(names[1:], func(i int) bool { return s.lookUp(b.Keys[i]) != a.node }) {
		for _, i := range names {
			a.node = s.lookUp(b.Keys[i])
			each.add(a, i)
		}
	}
	return each
}

// exchange sends names in one pipeline to a's node. It hands over their results, but for
// those that it returns to be sent again. An error means that it sent nothing.
func (l *Link) exchange(ctx context.Context, b *Batch, a attempt, names []int) (again attempts, err error) {
	s, confirm := a.node.session, b.Wrote != nil
	conn, err := a.node.take(ctx, confirm)
	if err != nil {
		return nil, err
	}
	calls := b.cut(make([][]int, 0, 8), names, conn.Peer(), a.singly, s.Cluster || l.crossSlot.Load())
	replies := b.ask(ctx, conn, a, calls, make([]rueidis.RedisResult, 0, 1))
	lost := replies[len(replies)-1].NonRedisError() != nil

	var unconfirmed error
	if confirm {
		if b.wrote(conn, a, calls, replies) {
			unconfirmed = l.awaitReplicas(ctx, conn)
		}
		a.node.giveBack(conn, lost || (unconfirmed != nil && ctx.Err() != nil))
	}
	// After a time-out the connection may only be slow. Calls go on using it, so that
	// a release stays behind the acquire that it undoes.
	if lost && ctx.Err() == nil {
		a.node.drop(conn)
	}

	for i, names := range calls {
		result := a.result(conn, replies[i])
		if result.Err != nil {
			if next, ok := a.next(ctx, conn, result.Err, b.Keys[names[0]], len(names)); ok {
				again.add(next, names...)
				continue
			}
			result.Err = errs.WithUnsent(Classify(result.Err), !a.resent && ranNothing(result.Err))
		}
		result.Unconfirmed = unconfirmed
		b.mu.Lock()
		b.Receive(names, result)
		b.mu.Unlock()
	}
	return again, nil
}

// next learns from the error of a call for so many names, and says whether and how to send them again.
func (a attempt) next(ctx context.Context, conn *Conn, err error, key string, names int) (_ attempt, again bool) {
	s, said, fault := a.node.session, refusal(err), Classify(err)
	a.resent = a.resent || !ranNothing(err)
	if !errs.Lasting(fault) {
		a.node.RefreshLayout()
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
	case to != nil && s.Cluster:
		target := a.node.neighbour(to[2], to[3])
		if target == a.node { // its name leads to another server by now
			a.node.drop(conn)
		}
		if lent, ok := s.link.source.(lentSource); ok {
			lent.meet(ctx, target, key)
		}
		a.node, a.asking, a.source = target, to[1] == "ASK", noSource
		a.redirections++
		return a, a.redirections <= maxRedirections
	case said == "" || ((demoted(err) || to != nil) && s.leave()):
		again = !a.redialled
		a.node, a.asking, a.redialled = nil, false, true
		return a, again
	}
	// The call may have been refused for the sake of one name, such as a key that the ACL denies.
	a.singly = true
	return a, names > 1 && (errs.Lasting(fault) || SlotIsMoving(err))
}

// ask sends a command for each of calls, and returns their replies. It may put them in replies.
func (b *Batch) ask(ctx context.Context, conn *Conn, a attempt, calls [][]int, replies []rueidis.RedisResult) []rueidis.RedisResult {
	commands := make(rueidis.Commands, 0, len(calls)+1)
	var carried *scripts.Script
	b.mu.Lock()
	for _, names := range calls {
		b.Encode(&b.call, names)
		if a.asking {
			commands = append(commands, conn.B().Asking().Build())
		}
		commands = append(commands, command(conn, &b.call, a.source == everySource || (a.source == firstSource && b.call.Script != carried)))
		carried = b.call.Script
	}
	b.mu.Unlock()
	withPolicy := conn.mustAskPolicy()
	if withPolicy {
		commands = append(commands, askPolicy(conn))
	}
	if len(commands) == 1 { // DoMulti would allocate more
		return append(replies, conn.Do(ctx, commands[0]))
	}
	replies = conn.DoMulti(ctx, commands...)
	if last := replies[len(replies)-1]; withPolicy && last.Error() == nil {
		a.node.session.learnPolicy(conn, a.node.Addr, *conn.Peer(), last)
	}
	if a.asking {
		for i := range calls {
			replies[i] = replies[2*i+1]
		}
	}
	return replies[:len(calls)]
}

func command(conn *Conn, c *Call, withSource bool) rueidis.Completed {
	// A lent client may panic at keys from different slots. As arguments all but the
	// first are the same bytes, and the server says CROSSSLOT.
	n, key, rest := int64(len(c.Keys)), c.Keys[0], c.Keys[1:]
	if withSource {
		return conn.B().Eval().Script(c.Script.Source).Numkeys(n).Key(key).Arg(rest...).Arg(c.Args...).Build()
	}
	return conn.B().Evalsha().Sha1(c.Script.SHA).Numkeys(n).Key(key).Arg(rest...).Arg(c.Args...).Build()
}

// result leaves the error as rueidis gave it.
func (a attempt) result(conn *Conn, reply rueidis.RedisResult) Result {
	message, err := reply.ToMessage()
	if err != nil && !rueidis.IsRedisNil(err) {
		return Result{Err: err, Resent: a.resent}
	}
	if message.IsArray() {
		// A script for many names replies with each one's error. A replica's holds for them all.
		parts, _ := message.ToArray()
		for i := range parts {
			if refused := parts[i].Error(); refused != nil && demoted(refused) {
				return Result{Err: refused, Resent: a.resent}
			}
		}
	}
	return Result{Message: message, Resent: a.resent, Peer: conn.Peer()}
}

// wrote reports whether any of the replies needs confirming.
func (b *Batch) wrote(conn *Conn, a attempt, calls [][]int, replies []rueidis.RedisResult) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i, names := range calls {
		if result := a.result(conn, replies[i]); result.Err == nil && b.Wrote(names, result) {
			return true
		}
	}
	return false
}

// awaitReplicas returns nil once enough replicas have what conn has written. WAIT
// speaks only for the writes of its own connection.
func (l *Link) awaitReplicas(ctx context.Context, conn *Conn) error {
	// Half the time, so that the count comes back before the call is given up.
	limit := max(1, l.cfg.Timeout.Milliseconds()/2)
	confirmed, err := conn.Do(ctx, conn.B().Wait().Numreplicas(int64(l.cfg.Replicas)).Timeout(limit).Build()).AsInt64()
	switch {
	case err != nil:
		return Classify(fmt.Errorf("WAIT, which Config.Replicas needs: %w", err))
	case confirmed < int64(l.cfg.Replicas):
		return &errs.Fault{Err: fmt.Errorf("%d of %d replicas confirmed the write", confirmed, l.cfg.Replicas)}
	}
	return nil
}
