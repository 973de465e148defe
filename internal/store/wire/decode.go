package wire

import (
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
)

// broken is BROKEN in call.lua.
const broken = 2

// Decode calls each with what came of each request. If the call failed as a
// whole it calls nothing, and returns why.
func Decode(reqs []*store.Request, result link.Result, each func(i int, reply store.Reply, err error)) error {
	var replies reader // empty if one DONE answers all
	if result.Err != nil || !isOnly(&result.Message, store.Done) {
		if replies = read(result, len(reqs)); replies.err != nil {
			return replies.err
		}
	}
	for i, req := range reqs {
		message := &result.Message
		if replies.more() {
			message = replies.next()
		}
		reply, err := decodeReply(req, message)
		reply.Peer, reply.Evictable = result.Peer, !result.Peer.Keeps
		if result.Resent && err == nil && !req.Keep.Any() {
			// The first copy may have given up what the second then did not find, and
			// a minimum hold that it left may have lapsed since.
			reply.Found = true
			if req.Op == store.Release {
				reply.Outcome = store.Done
			}
		}
		each(i, reply, err)
	}
	return nil
}

func isOnly(message *rueidis.RedisMessage, outcome store.Outcome) bool {
	if !message.IsInt64() {
		return false
	}
	n, _ := message.ToInt64()
	return n == int64(outcome)
}

func decodeReply(req *store.Request, message *rueidis.RedisMessage) (reply store.Reply, err error) {
	for _, outcome := range [...]store.Outcome{store.Done, store.Lost} {
		if isOnly(message, outcome) {
			return store.Reply{Outcome: outcome}, nil
		}
	}
	r := open(message)
	outcome, stake := r.number(), r.number()
	flag := stake == 1
	switch {
	case outcome == int64(store.Lost):
	case outcome == int64(store.Done) && req.Op != store.Acquire:
		reply.Wanted = flag
		reply.Overlong = r.number() == 1
	case outcome == int64(store.Done):
		reply = store.Reply{Found: flag, Permits: int(r.number()), FirstToken: r.number(), LastToken: r.number()}
	case outcome == int64(store.Refused), outcome == int64(store.Foreign), outcome == int64(store.Unannounced):
		reply = store.Reply{Found: flag, Wait: time.Duration(r.number()) * time.Millisecond, Position: r.number()}
		reply.Holder = store.Holder{Owner: store.OwnerIn(r.text()), Note: r.note()}
		if r.more() {
			reply.Ahead, reply.First = int(r.number()), r.text()
		}
	default:
		r.check(errShape)
	}
	if r.err != nil {
		return store.Reply{}, r.err
	}
	reply.Outcome, reply.Broken = store.Outcome(outcome), stake == broken
	return reply, nil
}

// Inherited returns the serial that a message on a wake channel hands over, or 0 if it only wakes.
func Inherited(message string) int64 {
	serial, err := strconv.ParseInt(message, 10, 64)
	if err != nil || serial < 0 {
		return 0
	}
	return serial
}
