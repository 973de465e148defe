package wire

import (
	"strconv"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
)

// broken is BROKEN in call.lua. It follows the outcome if the process's stake had been broken.
const broken = 2

// Decode reads the result of the call that Encode made for reqs, and calls each with the reply to
// each request. If the call failed as a whole, Decode does not call each, and returns why.
func Decode(reqs []*store.Request, result link.Result, each func(i int, reply store.Reply, err error)) error {
	// The script returns a list with one reply for each request, or DONE alone if that answers all.
	allDone := result.Err == nil && isOnly(&result.Message, store.Done)
	var replies reader // stays empty if allDone
	if !allDone {
		replies = read(result, len(reqs))
		if replies.err != nil {
			return replies.err
		}
	}
	for i, req := range reqs {
		message := &result.Message
		if replies.more() {
			message = replies.next()
		}
		reply, err := decodeReply(req, message)
		reply.Peer = result.Peer
		reply.Evictable = !result.Peer.Keeps
		if result.Resent && err == nil {
			allowForFirstCopy(req, &reply)
		}
		each(i, reply, err)
	}
	return nil
}

// allowForFirstCopy corrects the reply to a request that was sent twice. Without that, a stake
// that the request itself gave up would seem to have been lost:
//
//  1. The first copy gives up the process's stake. Its reply is lost with the connection.
//  2. If that copy left a stand-in for a minimum hold, the stand-in may expire.
//  3. The second copy finds nothing of the process's, and says so.
//
// A request that keeps a stake needs no correction, since its first copy would have kept it too.
func allowForFirstCopy(req *store.Request, reply *store.Reply) {
	if req.Keep.Any() {
		return
	}
	reply.Found = true
	if req.Op == store.Release {
		reply.Outcome = store.Done
	}
}

// isOnly reports whether message is that outcome alone, and not a list that starts with it.
func isOnly(message *rueidis.RedisMessage, outcome store.Outcome) bool {
	if !message.IsInt64() {
		return false
	}
	n, _ := message.ToInt64()
	return n == int64(outcome)
}

// decodeReply reads the reply to one request. The Lua file of each operation lists its replies.
func decodeReply(req *store.Request, message *rueidis.RedisMessage) (store.Reply, error) {
	if isOnly(message, store.Done) {
		return store.Reply{Outcome: store.Done}, nil
	}
	if isOnly(message, store.Lost) {
		return store.Reply{Outcome: store.Lost}, nil
	}

	// Any other reply is a list of two parts or more. The second is 0 for no, 1 for yes, or broken.
	// What it says yes or no to depends on the operation.
	r := open(message)
	outcome := r.number()
	second := r.number()
	var reply store.Reply
	switch outcome {
	case int64(store.Lost):
		// Nothing follows.
	case int64(store.Done):
		if req.Op == store.Acquire {
			reply.Found = second == 1
			r.grant(&reply)
		} else {
			reply.Wanted = second == 1
			reply.Overlong = r.number() == 1
		}
	case int64(store.Refused), int64(store.Foreign), int64(store.Unannounced):
		reply.Found = second == 1
		r.refusal(&reply)
	default:
		r.check(errShape)
	}
	if r.err != nil {
		return store.Reply{}, r.err
	}
	reply.Outcome = store.Outcome(outcome)
	reply.Broken = second == broken
	return reply, nil
}

// grant reads into reply what follows the first two parts of a grant.
func (r *reader) grant(reply *store.Reply) {
	reply.Permits = int(r.number())
	reply.FirstToken = r.number()
	reply.LastToken = r.number()
}

// refusal reads into reply what follows the first two parts of a refusal.
func (r *reader) refusal(reply *store.Reply) {
	reply.Wait = r.duration()
	reply.Position = r.number()
	reply.Holder.Owner = store.OwnerIn(r.text())
	reply.Holder.Note = r.note()
	if r.more() { // only if the request was Deaf
		reply.Ahead = int(r.number())
		reply.First = r.text()
	}
}

// Inherited reads a message from a wake channel. If a release has written the key for this process,
// it returns the serial that the key was given. If the message only wakes, it returns 0.
func Inherited(message string) int64 {
	serial, err := strconv.ParseInt(message, 10, 64)
	if err != nil || serial < 0 {
		return 0
	}
	return serial
}
