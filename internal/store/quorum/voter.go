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
	// Name is the server's address, as errors show it.
	Name string
	// Sender carries requests to that server alone.
	store.Sender
}

// A Voter is a store.Sender that puts each request to all members, and answers
// as soon as the rest cannot matter. It does no I/O and starts no goroutine, so
// a simulation can run it step by step.
type Voter struct {
	// groupSize is the number of members. It never changes.
	groupSize
	// lease is how long a hold is taken to last unrenewed, where a request does not ask for longer.
	// It never changes.
	lease time.Duration
	// clock is the Voter's only source of time and of timers. It never changes.
	clock Clock

	// arrivals is locked by a first acquire before it locks mu, so that only one of them at a time
	// competes for mu. Otherwise each reply and each renewal would wait behind a whole flood of callers.
	arrivals sync.Mutex
	// mu guards every member, vote and job. It is never held while a caller is given its answer.
	mu sync.Mutex
	// members are in the order of the URLs. The slice never changes.
	members []*member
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

// locked calls f with mu held.
func (v *Voter) locked(f func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	f()
}

// Submit implements store.Sender. It begins a vote.
func (v *Voter) Submit(req *store.Request, class store.Class, to store.Receiver) store.Pending {
	vote := &vote{
		voter:   v,
		request: *req,
		to:      to,
		stop:    func() bool { return false },
	}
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
