package link

import (
	"context"

	"github.com/redis/rueidis"
)

// exchange sends each of calls once, in one pipeline, and appends their results to results, with
// the errors as rueidis gave them. It reports whether any has a write to confirm.
//
// Two questions may ride behind the calls: whether the server is a primary, if withRole is set,
// and then its eviction policy, if that is due.
func (b *Batch) exchange(
	ctx context.Context, conn *Conn, a attempt, calls [][]int, withRole bool, results []Result,
) (_ []Result, wrote bool) {
	commands := b.commandsFor(conn, a, calls)
	callsEnd := len(commands)
	if withRole {
		commands = append(commands, helloCommand(conn))
	}
	withPolicy := conn.claimEvictionPolicyQuestion()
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
	stillPrimary := true
	if withRole {
		stillPrimary = a.node.confirmRole(conn, replies[callsEnd])
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	commandsPerCall := callsEnd / len(calls) // two with ASKING, and the call's own is the last
	for i, names := range calls {
		result := Result{Resent: a.resent}
		result.Message, result.Err = unpack(replies[(i+1)*commandsPerCall-1])
		if result.Err == nil && !stillPrimary {
			result.Err = errReplica
		}
		if result.Err == nil {
			result.Peer = conn.Peer()
			result.Conn = conn
			if !wrote && b.Wrote != nil {
				wrote = b.Wrote(names, result)
			}
		}
		results = append(results, result)
	}
	return results, wrote
}

// commandsFor encodes calls, and leaves room for a question behind them.
func (b *Batch) commandsFor(conn *Conn, a attempt, calls [][]int) rueidis.Commands {
	commands := make(rueidis.Commands, 0, len(calls)+1)
	b.mu.Lock()
	defer b.mu.Unlock()
	for i, names := range calls {
		b.Encode(&b.call, names)
		if a.asking {
			commands = append(commands, conn.B().Asking().Build())
		}
		commands = append(commands, command(conn, &b.call, a.scriptSource.covers(i)))
	}
	return commands
}

// command builds the command for c. A script is sent as its digest, unless withSource is set.
func command(conn *Conn, c *Call, withSource bool) rueidis.Completed {
	if len(c.Keys) == 0 {
		return conn.B().Arbitrary(c.Command).Args(c.Args...).Build()
	}
	// A lent client may panic at keys from different slots. So it is given all but the first as
	// arguments, which are the same bytes, and it is the server that says CROSSSLOT.
	key := c.Keys[0]
	rest := c.Keys[1:]
	if c.Script == nil {
		return conn.B().Arbitrary(c.Command).Keys(key).Args(rest...).Args(c.Args...).Build()
	}
	numKeys := int64(len(c.Keys))
	if withSource {
		return conn.B().Eval().Script(c.Script.Source).Numkeys(numKeys).Key(key).Arg(rest...).Arg(c.Args...).Build()
	}
	return conn.B().Evalsha().Sha1(c.Script.SHA).Numkeys(numKeys).Key(key).Arg(rest...).Arg(c.Args...).Build()
}

// unpack returns a call's reply, and the error of the call as a whole. A nil reply is no error.
func unpack(reply rueidis.RedisResult) (rueidis.RedisMessage, error) {
	message, err := reply.ToMessage()
	if err == nil && message.IsArray() {
		// A script for many names replies with each one's error. That of a replica holds for them all.
		parts, _ := message.ToArray()
		for i := range parts {
			if partErr := parts[i].Error(); partErr != nil && saysReplica(partErr) {
				return message, partErr
			}
		}
	}
	if rueidis.IsRedisNil(err) {
		return message, nil
	}
	return message, err
}
