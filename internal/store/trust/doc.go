// Package trust makes a link's choices: whom to believe, where to send, and when to hold back.
//
// Each type takes the time and what servers have answered, and gives back a choice. None
// reads a clock, starts a goroutine or does I/O, so a simulation can replay them from a
// seed. None is safe for concurrent use. Package link asks the questions.
//
//	cluster.go    Which nodes are those of our Cluster, and which has taken over from another?
//	sentinels.go  Which sentinels are asked, and how often?
//	groups.go     Which of them are ours?
//	election.go   Which server do those name as the primary?
//	proof.go      Is that server still the primary, when no sentinel says so?
//	primary.go    May a primary have forgotten our locks?
//	address.go    Where does an announced address lead?
//
// One idea runs through them all: an address is not an identity. A pod dies, and its
// address goes to a server of another deployment, which has the same password. So a peer is
// known by the ids that it shares with those we know already. Only the URL, which the user
// wrote, can introduce a deployment that shares none.
package trust

import (
	"errors"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

// A Need is what a call is for, which decides whether it may be held back.
type Need uint8

// The needs.
const (
	Lock          Need = iota // a new lock, or more permits. If that may be sent, anything may.
	Ping                      // it fails where Lock would, but sits out no pause
	Read                      // any other call of an operator, and a read of held keys
	Release                   // or a transfer
	Renewal                   // that can wait a moment
	UrgentRenewal             // whose hold would be lost otherwise, or a check that Primary.Reach has called for
	Needs                     // how many there are
)

// absence is how long those that we know must have failed to answer before the URL may
// introduce others in their place.
const absence = 4 * time.Second

// speaksForURL reports whether so many of the URL's addresses are enough to introduce a
// deployment. Half is not: one of two is as likely an address that has been reused.
func speaksForURL(addresses, of int) bool { return 2*addresses > of }

// lookAgain is how soon a call is offered again, if it is not known how long it must wait.
const lookAgain = 50 * time.Millisecond

// holdBack returns the error of a call that is not sent now, and should be offered again after wait.
func holdBack(wait time.Duration, why string) error {
	return &errs.Fault{Err: errors.New(why), Unsent: true, HeldBack: wait}
}
