package wire

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
)

// maxSharers is MAX_SHARERS in acquire.lua.
const maxSharers = 4096

var errShape = &errs.Fault{Err: errors.New("a script gave a reply of the wrong shape"), Lasting: true}

// refusals are the outcomes in call.lua that are errors. The others are those of package store.
var refusals = map[int64]error{
	5: errs.Invalidf("the key is data and not a lock: it has no expiry, or has fields that no lock has"),
	6: errs.Invalidf("the fencing counter is not a whole number below 2^53"),
	7: errs.Invalidf("%d processes share the lock already, which is the limit", maxSharers),
	8: errs.Invalidf("the key is neither actorlock's lock nor Redisson's, so it may be data; " +
		"look at it, and if it is a lock, revoke its owner (Revoke, or break -owner)"),
}

// Decode calls each with what came of each request. If the call failed as a
// whole it calls nothing, and returns why.
func Decode(reqs []*store.Request, result link.Result, each func(i int, reply store.Reply, err error)) error {
	var messages []rueidis.RedisMessage // none if one DONE answers all
	if result.Err != nil || !is(&result.Message, store.Done) {
		var err error
		if messages, err = split(result, len(reqs)); err != nil {
			return err
		}
	}
	for i, req := range reqs {
		message := &result.Message
		if messages != nil {
			message = &messages[i]
		}
		reply, err := decode(req, message)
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

func is(message *rueidis.RedisMessage, outcome store.Outcome) bool {
	if !message.IsInt64() {
		return false
	}
	n, _ := message.ToInt64()
	return n == int64(outcome)
}

func decode(req *store.Request, message *rueidis.RedisMessage) (reply store.Reply, err error) {
	for _, outcome := range [...]store.Outcome{store.Done, store.Lost} {
		if is(message, outcome) {
			return store.Reply{Outcome: outcome}, nil
		}
	}
	parts, err := partsOf(message, 2)
	if err != nil {
		return reply, err
	}
	var bad error
	number := func(i int) int64 {
		n, err := parts[i].AsInt64()
		bad = cmp.Or(bad, err)
		return n
	}
	text := func(i int) string {
		s, err := parts[i].ToString()
		bad = cmp.Or(bad, err)
		return s
	}
	outcome, flag := number(0), number(1) == 1
	switch {
	case outcome == int64(store.Done) && len(parts) == 2:
		reply.Wanted = flag
	case outcome == int64(store.Done) && len(parts) == 5:
		reply.Permits, reply.FirstToken, reply.LastToken = int(number(2)), number(3), number(4)
	case (outcome == int64(store.Refused) || outcome == int64(store.Foreign)) && len(parts) == 6:
		reply.Wait, reply.Position = time.Duration(number(2))*time.Millisecond, number(3)
		reply.Holder = store.Holder{Owner: store.OwnerIn(text(4)), Note: noteIn(text(5))}
	default:
		bad = errShape
	}
	if bad != nil {
		return store.Reply{}, errShape
	}
	reply.Outcome, reply.Found = store.Outcome(outcome), flag && req.Op == store.Acquire
	return reply, nil
}

// partsOf returns the parts of one request's reply, of which there are at least
// so many, or else the error that the reply is.
func partsOf(message *rueidis.RedisMessage, least int) ([]rueidis.RedisMessage, error) {
	if message.IsArray() {
		if parts, _ := message.ToArray(); len(parts) >= least {
			return parts, nil
		}
	} else if message.IsInt64() {
		if n, _ := message.ToInt64(); refusals[n] != nil {
			return nil, refusals[n]
		}
	} else if err := message.Error(); err != nil && !rueidis.IsRedisNil(err) {
		return nil, link.Classify(err)
	}
	return nil, errShape
}

// noteIn returns the note that the value of an owner's field has.
func noteIn(value string) string {
	if note, ok := strings.CutPrefix(value, "note:"); ok {
		return note
	}
	return ""
}

// Handed returns the serial that a message on a wake channel hands over, or 0 if it only wakes.
func Handed(message string) int64 {
	serial, err := strconv.ParseInt(message, 10, 64)
	if err != nil || serial < 0 {
		return 0
	}
	return serial
}
