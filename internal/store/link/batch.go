package link

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/trust"
	"github.com/actorlock/actorlock/scripts"
)

// CallSize is how many names a script call has at most. It holds Redis for about
// a millisecond.
const CallSize = 128

// A Call is a script, or else a plain command, with its keys and arguments. A script has at
// least one key. On a Cluster the keys lie in one slot. Running it twice must do no harm.
type Call struct {
	Script     *scripts.Script
	Command    string // if there is no Script
	Keys, Args []string
}

// A Result is the answer to a Call.
type Result struct {
	Message rueidis.RedisMessage
	// Err has been through Classify. It is Unsent if no copy of the call changed anything.
	Err error
	// Resent says that an earlier copy of the call may have run too.
	Resent bool
	// Peer gave the reply. It is nil after an error.
	Peer *store.Peer
	// Conn carried the reply. It is nil after an error.
	Conn *Conn
	// Unconfirmed says why no write in the reply counts, if too few replicas confirmed it.
	Unconfirmed error
}

// A Batch is work on some names, each of which is known by its position in Keys. Which
// of them share a call is decided only once the connection is in hand, and so its peer.
//
// The functions are called one at a time, and must not wait. A Batch can be sent again
// once Send has returned.
type Batch struct {
	// Keys has the key by which each name is routed.
	Keys []string
	// Encode makes call one for names, with the first one's key first. It may use call's slices again.
	Encode func(call *Call, names []int)
	// Receive is told once of each name. A result with an error may be for any number of them.
	Receive func(names []int, result Result)
	// Wrote, if it is set, says whether a reply counts only once Config.Replicas have confirmed it.
	Wrote func(names []int, result Result) bool
	// Joins, if it is set, says whether next may be in one call with name, which is just before it.
	Joins func(name, next int) bool
	// Need, if it is set, says what a name's call is for. Otherwise it is a read. It may be
	// called at any time. A call that must not be sent yet gets a Fault with HeldBack.
	Need func(name int) trust.Need

	mu    sync.Mutex // held for the functions, and guards call
	call  Call
	names []int
	slots []int // by name: its Cluster slot, or unknownSlot
}

const unknownSlot = -1

// slot works a name's slot out only once, since that reads the whole key.
func (b *Batch) slot(name int) int {
	if b.slots[name] == unknownSlot {
		b.slots[name] = scripts.Slot(b.Keys[name])
	}
	return b.slots[name]
}

// Send returns when each name of b has had its result. Only the sender calls it.
func (l *Link) Send(ctx context.Context, b *Batch) {
	if len(b.Keys) > 0 {
		l.send(ctx, b, attempt{}, b.number())
	}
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

// cut appends to calls the names of each script call to peer. It goes by what the peer
// has said of itself, and never by an error that failed to come.
func (b *Batch) cut(calls [][]int, names []int, peer *store.Peer, singly, bySlot bool) [][]int {
	size := CallSize
	if singly || peer.Kind == store.Unknown || len(names) == 1 {
		size = 1
	}
	if bySlot = size > 1 && (bySlot || peer.Kind == store.ClusterNode); bySlot {
		// Within a slot the names keep their order, which is that of their numbers.
		slices.SortFunc(names, func(i, j int) int { return cmp.Or(b.slot(i)-b.slot(j), i-j) })
	}
	from := 0
	for to := 1; to <= len(names); to++ {
		if to == len(names) || to-from == size || !b.joins(names[to-1], names[to], bySlot) {
			calls = append(calls, names[from:to])
			from = to
		}
	}
	return calls
}

func (b *Batch) joins(name, next int, bySlot bool) bool {
	if bySlot && b.slot(name) != b.slot(next) {
		return false
	}
	return b.Joins == nil || b.Joins(name, next)
}
