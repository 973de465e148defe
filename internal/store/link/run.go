package link

import (
	"context"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/scripts"
)

// A Call is a script with its keys and arguments. It has at least one key, and
// on a Cluster its keys lie in one slot. Running it twice must do no harm.
type Call struct {
	Script     *scripts.Script
	Keys, Args []string
}

// A Result is the answer to a Call.
type Result struct {
	Message rueidis.RedisMessage
	// Err has been through Classify.
	Err error
	// Resent says that the call was sent again because its connection died. The
	// first copy may have run too.
	Resent bool
	// Peer gave the reply. It is nil after an error.
	Peer *store.Peer
}

// Run sends calls in one pipeline, and returns a result for each. They should
// share a Route: while the first one's primary is down, all wait for the next
// try at reaching it.
func (l *Link) Run(ctx context.Context, calls []Call) []Result {
	results := make([]Result, len(calls))
	if len(calls) == 0 {
		return results
	}
	if again := l.try(ctx, calls, results); again != nil {
		redo(again, calls, results, func(calls []Call, second []Result) { l.try(ctx, calls, second) })
	}
	return results
}

// try fills in results, and returns the positions of the calls that are worth sending again.
func (l *Link) try(ctx context.Context, calls []Call, results []Result) (again []int) {
	s, err := l.connect(ctx)
	if err == nil {
		err = s.server(s.route(calls[0].Keys[0])).reach(ctx)
	}
	if err != nil {
		failAll(results, err)
		return nil
	}
	s.exchange(ctx, s.Client, calls, results)
	for i := range results {
		if err := results[i].Err; err != nil {
			if s.server(s.route(calls[i].Keys[0])).failed(err) {
				again = append(again, i)
			}
			results[i].Err = Classify(err)
		}
	}
	return again
}

// redo has send make new results for the calls at some positions.
func redo(positions []int, calls []Call, results []Result, send func([]Call, []Result)) {
	some, fresh := make([]Call, len(positions)), make([]Result, len(positions))
	for j, i := range positions {
		some[j] = calls[i]
	}
	send(some, fresh)
	for j, i := range positions {
		old := results[i]
		results[i] = fresh[j]
		if old.Resent || (old.Err != nil && !errs.Unsent(old.Err) && refusal(old.Err) == "") {
			results[i].Resent = true
			results[i].Err = perhapsSent(results[i].Err)
		}
	}
}

func failAll(results []Result, err error) {
	for i := range results {
		results[i] = Result{Err: err}
	}
}

// A pipeline is a shared client or a dedicated connection.
type pipeline interface {
	Do(context.Context, rueidis.Completed) rueidis.RedisResult
	DoMulti(context.Context, ...rueidis.Completed) []rueidis.RedisResult
}

// exchange runs calls on conn, and leaves their errors as rueidis gave them.
func (s *session) exchange(ctx context.Context, conn pipeline, calls []Call, results []Result) {
	s.send(ctx, conn, calls, results, nil)
	defer func() {
		for i := range results {
			if results[i].Err == nil {
				results[i].Peer = &s.Peer
			}
		}
	}()

	// A node that lacks a script is sent it once, and the calls behind that one
	// find it there. If that call is refused, they must each bring their own.
	for _, each := range [...]bool{false, true} {
		var lacking []int
		for i := range results {
			if reply, ok := rueidis.IsRedisErr(results[i].Err); ok && reply.IsNoScript() {
				lacking = append(lacking, i)
			}
		}
		if lacking == nil {
			return
		}
		type place struct {
			script *scripts.Script
			route  string
		}
		loaded := map[place]bool{}
		redo(lacking, calls, results, func(calls []Call, results []Result) {
			s.send(ctx, conn, calls, results, func(c Call) bool {
				at := place{c.Script, s.route(c.Keys[0])}
				needed := each || !loaded[at]
				loaded[at] = true
				return needed
			})
		})
	}
}

// send sends each call once: by its digest, unless withSource says otherwise.
func (s *session) send(ctx context.Context, conn pipeline, calls []Call, results []Result, withSource func(Call) bool) {
	if len(calls) == 1 {
		results[0] = resultOf(conn.Do(ctx, s.command(calls[0], withSource)))
		return
	}
	commands := make(rueidis.Commands, len(calls))
	for i, c := range calls {
		commands[i] = s.command(c, withSource)
	}
	for i, reply := range conn.DoMulti(ctx, commands...) {
		results[i] = resultOf(reply)
	}
}

func (s *session) command(c Call, withSource func(Call) bool) rueidis.Completed {
	// rueidis routes by the first key, and would panic at another from a different
	// slot. As arguments the rest are the same bytes, and the server says CROSSSLOT.
	n, key, rest := int64(len(c.Keys)), c.Keys[0], c.Keys[1:]
	if withSource != nil && withSource(c) {
		return s.B().Eval().Script(c.Script.Source).Numkeys(n).Key(key).Arg(rest...).Arg(c.Args...).Build()
	}
	return s.B().Evalsha().Sha1(c.Script.SHA).Numkeys(n).Key(key).Arg(rest...).Arg(c.Args...).Build()
}

func resultOf(reply rueidis.RedisResult) Result {
	message, err := reply.ToMessage()
	if rueidis.IsRedisNil(err) {
		err = nil
	}
	if err == nil && message.IsArray() {
		// A script for many names replies with each one's error. A replica's holds for them all.
		parts, _ := message.ToArray()
		for i := range parts {
			if refused := parts[i].Error(); refused != nil && demoted(refused) {
				return Result{Err: refused}
			}
		}
	}
	return Result{Message: message, Err: err}
}
