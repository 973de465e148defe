package link

import (
	"cmp"
	"slices"
	"sync"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/trust"
	"github.com/actorlock/actorlock/scripts"
)

// CallSize is how many names a script call has at most. So many keep Redis busy for about a millisecond.
const CallSize = 128

// A Call is a script, or else a plain command, with its keys and arguments. Running it twice must do no harm.
type Call struct {
	// Script is the script to run, or nil for a plain command.
	Script *scripts.Script
	// Command is the name of the plain command. It is ignored if there is a Script.
	Command string
	// Keys come before Args. A script has at least one, and on a Cluster they lie in one slot.
	Keys []string
	// Args are the other arguments.
	Args []string
}

// A Result is the answer to a Call.
type Result struct {
	// Message is the reply. A nil reply is no error.
	Message rueidis.RedisMessage
	// Err is nil or has been through Classify. It is Unsent if no copy of the call changed anything.
	Err error
	// Resent says that an earlier copy of the call may have run too.
	Resent bool
	// Peer gave the reply. It is nil after an error.
	Peer *store.Peer
	// Conn carried the reply. It is nil after an error.
	Conn *Conn
	// Unconfirmed says why no write in the reply counts, if too few replicas confirmed it. Otherwise it is nil.
	Unconfirmed error
}

// A Batch is work on some names, each of which is known by its position in Keys. Which
// of them share a call is decided only once the connection is in hand, and so its peer.
//
// Encode, Receive and Wrote are called one at a time. None of the functions may wait. The exported
// fields must not change during Send, and a Batch can be sent again once Send has returned.
type Batch struct {
	// Keys has the key by which each name is routed.
	Keys []string
	// Encode fills in call for names, with the first one's key first. It may use call's slices again.
	Encode func(call *Call, names []int)
	// Receive is told once of each name. A result with an error may be for any number of them.
	Receive func(names []int, result Result)
	// Wrote, if it is set, says whether a reply counts only once Config.Replicas have confirmed it.
	Wrote func(names []int, result Result) bool
	// Joins, if it is set, says whether next may be in one call with name, which is just before it.
	// It may be called at any time.
	Joins func(name, next int) bool
	// Need, if it is set, says what a name's call is for. Otherwise it is a read. It may be
	// called at any time. A call that must not be sent yet gets a Fault with HeldBack.
	Need func(name int) trust.Need

	// mu is held to call Encode, Receive and Wrote, since the names may be sent on several goroutines.
	mu sync.Mutex
	// call is what Encode fills in, kept so that its slices are used again. mu guards it.
	call Call
	// names has each position in Keys, kept so that the next Send need not allocate it. Send reorders it.
	names []int
	// slots has each name's Cluster slot, or unknownSlot. Only the goroutine that is sending a name uses its entry.
	slots []int
}

// unknownSlot stands for a slot that has not been worked out.
const unknownSlot = -1

// slot works a name's slot out only once, since that reads the whole key.
func (b *Batch) slot(name int) int {
	if b.slots[name] == unknownSlot {
		b.slots[name] = scripts.Slot(b.Keys[name])
	}
	return b.slots[name]
}

// number returns the position of each key, and forgets the slots of the last sending.
func (b *Batch) number() []int {
	b.names = b.names[:0]
	b.slots = b.slots[:0]
	for i := range b.Keys {
		b.names = append(b.names, i)
		b.slots = append(b.slots, unknownSlot)
	}
	return b.names
}

// need returns what a name's call is for.
func (b *Batch) need(name int) trust.Need {
	if b.Need == nil {
		return trust.Read
	}
	return b.Need(name)
}

// has reports whether any of names has one of the needs.
func (b *Batch) has(names []int, needs ...trust.Need) bool {
	return slices.ContainsFunc(names, func(name int) bool { return slices.Contains(needs, b.need(name)) })
}

// deliver gives names their result.
func (b *Batch) deliver(names []int, result Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.Receive(names, result)
}

// fail gives names an error that came before attempt a sent them.
func (b *Batch) fail(a attempt, names []int, err error) {
	b.deliver(names, Result{Err: errs.WithUnsent(err, !a.resent), Resent: a.resent})
}

// cut divides names into the script calls to peer, and appends those to calls. It may reorder names.
// It goes by what the peer has said of itself, and never by an error that failed to come.
//
// With singly, each call has one name. With bySlot, a call has the names of one slot even if the
// peer does not say that it is a node of a Cluster.
func (b *Batch) cut(calls [][]int, names []int, peer *store.Peer, singly, bySlot bool) [][]int {
	size := CallSize
	if singly || peer.Kind == store.Unknown || len(names) == 1 {
		size = 1
	}
	oneSlotEach := size > 1 && (bySlot || peer.Kind == store.ClusterNode)
	if oneSlotEach {
		// Within a slot the names keep their order, which is that of their numbers.
		slices.SortFunc(names, func(i, j int) int { return cmp.Or(b.slot(i)-b.slot(j), i-j) })
	}
	from := 0
	for to := 1; to <= len(names); to++ {
		hasRoomForNext := to < len(names) && to-from < size
		if hasRoomForNext && b.joins(names[to-1], names[to], oneSlotEach) {
			continue
		}
		calls = append(calls, names[from:to])
		from = to
	}
	return calls
}

// joins reports whether next may follow name in one call.
func (b *Batch) joins(name, next int, oneSlotEach bool) bool {
	if oneSlotEach && b.slot(name) != b.slot(next) {
		return false
	}
	return b.Joins == nil || b.Joins(name, next)
}
