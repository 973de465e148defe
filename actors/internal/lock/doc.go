// Package lock makes the decisions for one name in one process.
//
// A [Lock] is a state machine. [Lock.Step] takes an event and the time, and gives
// back effects for its shell, package actors, to carry out. It reads no clock,
// starts no goroutine and does no I/O, so a test can step it by hand and a
// simulation can replay it from a seed.
//
// # Where to look
//
//	lock.go      What happens in one step? Start here.
//	claim.go     What becomes of a caller? It has the state diagram.
//	validity.go  When is a hold valid?
//	calls.go     What is asked of Redis next?
//	inheritance.go  When may a key be handed over by another process?
//	debt.go      What may Redis still have of us?
//	turn.go      Who gets the lock once the process has it?
//	waiting.go   When does a wait end without the lock, and with which error?
//	early.go     When does a waiter ask, if no message can come?
//	holdback.go  What if the store will not send a call yet?
//	invariants.go     What is always true between steps?
//
// event.go has what goes in and comes out. The other files have the state that these act on.
//
// The lock itself has no phase. It may hold, wait and owe all at once, as a
// semaphore does that has three permits, gives one back and asks for two more.
//
// # Words
//
//	claim     one caller's interest in the lock: first a wait, then a hold
//	try       a claim that makes one attempt and does not wait
//	stake     what a process has in Redis: the whole lock, or a share with some permits
//	place     a process's entry in Redis's queue, which stands for all its waiters
//	patience  how long Redis keeps a place that is not asked about again
//	serial    a number that orders a process's requests, so that a late one does no harm
//	tenure    a stake that Redis has granted, for as long as some claim holds it
//	turn      the first moments after a grant, in which waiters are admitted with no call
//	handoff   such an admission
//	handover  a release that writes the key for the first process in the queue, the heir
//	check-in  the renewal that gives the key its holders' own expiry and note
//	check     a renewal made early, to see whether the key is still there
//	wake      a message that tells a waiter to ask Redis now
//	notice    a message that tells a holder to ask Redis now
//	bar       an owner that nobody renews: what is left of a minimum hold, or a transfer
//	ticket    what Transfer returns. It names the bar, whose key a Resume then takes.
//	propped   kept alive, unused, while LockAll waits for other names
//	debt      the most that Redis may have of the process
package lock
