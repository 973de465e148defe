package wire

import (
	"errors"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
)

var (
	errNotALock   = errs.Invalidf("the key has no expiry, so it is data and not a lock")
	errBadCounter = errs.Invalidf("the fencing counter is not a whole number below 2^53")
	errShape      = &errs.Fault{Err: errors.New("a script gave a reply of the wrong shape"), Lasting: true}
)

// The outcomes of locks.lua that are errors. The others are those of package store.
const (
	notALock   = 5
	badCounter = 6
)

// Decode calls each with what came of each request. If the call failed as a
// whole it calls nothing, and returns why.
func Decode(reqs []*store.Request, result link.Result, each func(i int, reply store.Reply, err error)) error {
	messages, err := split(result, len(reqs))
	if err != nil {
		return err
	}
	for i, req := range reqs {
		reply, err := decode(req, &messages[i])
		reply.Peer, reply.Evictable = result.Peer, !result.Peer.Keeps
		if result.Resent && err == nil && !req.Keep.Any() {
			// The first copy may have given up what the second then did not find.
			// A bar, though, it would have found.
			reply.Found = true
			if req.Op == store.Release && req.Bar.TTL == 0 {
				reply.Outcome = store.Done
			}
		}
		each(i, reply, err)
	}
	return nil
}

func split(result link.Result, requests int) ([]rueidis.RedisMessage, error) {
	if result.Err != nil {
		return nil, result.Err
	}
	messages, err := result.Message.ToArray()
	if err != nil || len(messages) != requests {
		return nil, errShape
	}
	return messages, nil
}

func decode(req *store.Request, message *rueidis.RedisMessage) (store.Reply, error) {
	if err := message.Error(); err != nil {
		return store.Reply{}, link.Classify(err)
	}
	var v [5]int64
	if !numbers(message, v[:]) {
		return store.Reply{}, errShape
	}
	reply := store.Reply{Outcome: store.Outcome(v[0])}
	switch v[0] {
	case int64(store.Done):
		reply.Permits, reply.FirstToken, reply.LastToken = int(v[2]), v[3], v[4]
	case int64(store.Refused), int64(store.Foreign):
		reply.Wait, reply.Position = time.Duration(v[2])*time.Millisecond, v[3]
	case int64(store.Lost):
	case notALock:
		return store.Reply{}, errNotALock
	case badCounter:
		return store.Reply{}, errBadCounter
	default:
		return store.Reply{}, errShape
	}
	if req.Op == store.Acquire {
		reply.Found = v[1] == 1
	} else {
		reply.Wanted = v[1] == 1
	}
	return reply, nil
}

// numbers reads a number, or an array of them, into the start of v.
func numbers(message *rueidis.RedisMessage, v []int64) (ok bool) {
	if !message.IsArray() {
		n, err := message.ToInt64()
		v[0] = n
		return err == nil
	}
	parts, err := message.ToArray()
	for i := 0; i < min(len(parts), len(v)) && err == nil; i++ {
		v[i], err = parts[i].AsInt64()
	}
	return err == nil && len(parts) <= len(v)
}
