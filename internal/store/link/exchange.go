package link

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
)

// exchange sends each of calls once, and appends their results, with the errors as
// rueidis gave them. withRole has the server asked behind them whether it is a primary.
// It reports whether any has a write to confirm.
func (b *Batch) exchange(ctx context.Context, conn *Conn, a attempt, calls [][]int, withRole bool, results []Result) (_ []Result, wrote bool) {
	commands := make(rueidis.Commands, 0, len(calls)+1)
	b.mu.Lock()
	for i, names := range calls {
		b.Encode(&b.call, names)
		if a.asking {
			commands = append(commands, conn.B().Asking().Build())
		}
		commands = append(commands, command(conn, &b.call, a.source == everySource || (a.source == firstSource && i == 0)))
	}
	b.mu.Unlock()
	each, withPolicy := len(commands)/len(calls), conn.mustAskEvictionPolicy()
	roleAt := len(commands)
	if withRole {
		commands = append(commands, helloCommand(conn))
	}
	if withPolicy {
		commands = append(commands, evictionPolicyCommand(conn))
	}

	var replies []rueidis.RedisResult
	if len(commands) == 1 { // DoMulti would allocate
		replies = []rueidis.RedisResult{conn.Do(ctx, commands[0])}
	} else {
		replies = conn.DoMulti(ctx, commands...)
	}
	if conn.severed.Load() {
		for i := range replies {
			replies[i] = rueidis.NewErrorResult(errSevered)
		}
	}
	if last := &replies[len(replies)-1]; withPolicy && last.Error() == nil {
		a.node.learnEvictionPolicy(conn, *conn.Peer(), *last)
	}
	demoted := withRole && !a.node.confirmRole(conn, replies[roleAt])

	b.mu.Lock()
	defer b.mu.Unlock()
	for i, names := range calls {
		result := Result{Resent: a.resent}
		result.Message, result.Err = unpack(replies[(i+1)*each-1])
		if result.Err == nil && demoted {
			result.Err = errReplica
		}
		if result.Err == nil {
			result.Peer = conn.Peer()
			result.Conn = conn
			wrote = wrote || (b.Wrote != nil && b.Wrote(names, result))
		}
		results = append(results, result)
	}
	return results, wrote
}

func command(conn *Conn, c *Call, withSource bool) rueidis.Completed {
	if len(c.Keys) == 0 {
		return conn.B().Arbitrary(c.Command).Args(c.Args...).Build()
	}
	// A lent client may panic at keys from different slots. As arguments all but the
	// first are the same bytes, and the server says CROSSSLOT.
	n, key, rest := int64(len(c.Keys)), c.Keys[0], c.Keys[1:]
	if c.Script == nil {
		return conn.B().Arbitrary(c.Command).Keys(key).Args(rest...).Args(c.Args...).Build()
	}
	if withSource {
		return conn.B().Eval().Script(c.Script.Source).Numkeys(n).Key(key).Arg(rest...).Arg(c.Args...).Build()
	}
	return conn.B().Evalsha().Sha1(c.Script.SHA).Numkeys(n).Key(key).Arg(rest...).Arg(c.Args...).Build()
}

func unpack(reply rueidis.RedisResult) (rueidis.RedisMessage, error) {
	message, err := reply.ToMessage()
	if err == nil && message.IsArray() {
		// A script for many names replies with each one's error. A replica's holds for them all.
		parts, _ := message.ToArray()
		for i := range parts {
			if refused := parts[i].Error(); refused != nil && saysReplica(refused) {
				return message, refused
			}
		}
	}
	if rueidis.IsRedisNil(err) {
		return message, nil
	}
	return message, err
}

// awaitReplicas returns nil once enough replicas have what conn has written. WAIT
// speaks only for the writes of its own connection. took is how long those did.
func (l *Link) awaitReplicas(ctx context.Context, conn *Conn, took time.Duration) error {
	if conn.socket == nil { // a lent client does not notice a connection that dies in a WAIT
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, l.Timeout+2*took)
		defer cancel()
	}
	// Half the time, so that the count comes back before the call is given up.
	limit := max(1, l.Timeout.Milliseconds()/2)
	confirmed, err := conn.Do(ctx, conn.B().Wait().Numreplicas(int64(l.Replicas)).Timeout(limit).Build()).AsInt64()
	if conn.severed.Load() {
		err = errSevered
	}
	switch {
	case err != nil:
		if errorReply(err) == "" {
			conn.Close()
		}
		return Classify(fmt.Errorf("WAIT, which Config.Replicas needs: %w", err))
	case confirmed < int64(l.Replicas):
		return &errs.Fault{Err: fmt.Errorf("%d of %d replicas confirmed the write", confirmed, l.Replicas)}
	}
	return nil
}
