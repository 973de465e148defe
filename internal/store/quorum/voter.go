package quorum

import (
	"sync"
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// A Clock tells the time, and calls f later, never from inside AfterFunc.
type Clock interface {
	Now() time.Time
	AfterFunc(d time.Duration, f func()) (stop func() bool)
}

// A Member is one of the independent servers.
type Member struct {
	Name string
	store.Sender
}

// A Voter is a store.Sender that puts each request to all members, and answers
// as soon as the rest cannot matter. It does no I/O and starts no goroutine, so
// a simulation can run it step by step.
type Voter struct {
	groupSize
	lease time.Duration
	clock Clock

	// First acquires line up for arrivals before they ask for mu. Else
	// each reply and each renewal would wait behind all of a flood of callers.
	arrivals sync.Mutex
	mu       sync.Mutex // guards every member, vote and job
	members  []*member
}

// NewVoter returns a Voter on members. lease is how long a hold is taken to last
// unrenewed, where a request does not ask for longer.
func NewVoter(members []Member, lease time.Duration, clock Clock) *Voter {
	v := &Voter{groupSize: groupSize(len(members)), lease: lease, clock: clock}
	for _, m := range members {
		v.members = append(v.members, &member{Member: m, queues: map[string][]*job{}})
	}
	return v
}

func (v *Voter) locked(f func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	f()
}

// Submit implements store.Sender.
func (v *Voter) Submit(req *store.Request, class store.Class, to store.Receiver) store.Pending {
	// A copy, because a slow member still needs it when the caller has its answer.
	vote := &vote{voter: v, request: *req, to: to, stop: func() bool { return false }}
	if class == store.Arriving {
		v.arrivals.Lock()
		defer v.arrivals.Unlock()
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	vote.askAll(asking, &vote.request, class)
	vote.asked = vote.jobs
	return vote
}
