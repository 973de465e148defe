// Package actors runs one actor for each lock name that is in use. The actor
// owns the name's waiter queue, subscriptions and renewals.
//
// It is not part of actorlock's API, and may change in any release.
//
// The decisions are in package internal/lock, the core: start reading there. This package is
// the shell of that core, and has all the goroutines, mutexes and clocks. For claim, hold,
// tenure and the like, see Words in docs/how-it-works.md.
//
// # Files
//
//	registry.go       finds or starts the actor of a name. Start here.
//	claim.go          is what a caller can ask of its actor
//	hold.go           is what a caller can learn of its hold without asking the actor
//	actor.go          takes an event, and steps the lock
//	effects.go        carries out what the lock has decided
//	replies.go        brings the store's replies to the actor
//	subscriptions.go  keeps the subscriptions that the lock wants
//	alarms.go         wakes each actor at the time that its lock has asked for
//	earlyasks.go      limits how often waiters ask Redis before their Recheck
//	close.go          closes a registry
//	stats.go          counts, and says who holds what
//	logbook.go        keeps an outage to a few lines of log
//	protoprocess.go   hosts an actor in protoactor
//	mailbox.go        delivers its events, one at a time
//
// # One caller, four objects
//
// A call to Lock makes these. Each lies inside or beside the one above it, so together
// they are one allocation. The lockActor is not one of the four: all callers of a name share it.
//
//	manager.Hold           what the user gets
//	  │
//	  ▼
//	manager's nameHold     the hold of one name: re-entry, contexts, telemetry
//	  │
//	  ▼
//	actors.Claim ────────► hold: the deadline, and its timer
//	  │       ▲              ▲
//	  │events │answers       │ prolongs or ends it
//	  ▼       │              │
//	lockActor ───────────────┘
//	  │ steps a lock.Lock, in whose lists is the
//	  ▼
//	lock.Claim             the caller as the core sees it. Its Shell points back to the actors.Claim.
//
// The manager.Hold belongs to the user. It is there so that one public type can stand for a
// hold of one name, a hold from LockAll, or no hold.
//
// The nameHold belongs to package manager, and has what the actors need not know. A call
// that re-enters a hold gets a nameHold of its own, and shares that hold's Claim.
//
// The [Claim] is where the caller and the actor meet. The caller sends events through it, and
// reads the actor's answers from its channel. Both use the hold inside it, which lets a caller
// learn that its time is up even while the actor or Redis is stuck.
//
// The lock.Claim belongs to the actor from its arrival on. It has no channel, mutex or timer, so
// that the core can be stepped by hand.
//
// The wait budget is the caller's: package manager withdraws the claim. If a grant
// crosses that withdrawal, the actor has already answered, so Withdraw returns
// nil, and the caller keeps the hold or undoes it.
//
// # What protoactor does, and what it does not
//
// protoactor-go spawns and stops the processes in which actors run, gives each an address, and
// takes a message from that address to the process's mailbox, and from there to Receive.
// Four things that it could also do are done here instead:
//
//   - The mailbox. protoactor's runs the actor on another goroutine, so a handoff would take
//     three goroutine switches. Ours runs an idle actor on the goroutine that sends to it,
//     which leaves one. See mailbox.
//   - Supervision. It is protoactor's own mailbox that catches a panic and tells a supervisor,
//     so with ours no supervisor ever acts. Nor would a restart help, since it would leave the
//     callers waiting. The actor recovers by itself, and fails them. See lockActor.recoverFrom.
//   - A process for each name. To spawn and stop one costs as much as all the rest of an
//     uncontended lock, so a process serves one name after another, and the [Registry] knows
//     which. See protoProcess.
//   - Timers. A timer for each actor starts a goroutine for each that falls due, and those
//     can keep a busy process from reading its replies. One timer serves all the actors of a
//     registry. See alarmClock.
package actors

import "github.com/actorlock/actorlock/actors/internal/lock"

// These are documented in package lock.
type (
	Config  = lock.Config
	Request = lock.Request
	Taken   = lock.Taken
)

// ErrNoAnswer ends a wait during which Redis said neither yes nor no.
var ErrNoAnswer = lock.ErrNoAnswer
