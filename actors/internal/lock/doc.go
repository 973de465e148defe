// Package lock makes the decisions for one name in one process. It is the core of actorlock.
//
// A [Lock] is a state machine. [Lock.Step] takes an event and the time, and gives
// back effects for its shell, package actors, to carry out. It reads no clock,
// starts no goroutine and does no I/O, so a test can step it by hand and a
// simulation can replay it from a seed.
//
// The lock itself has no phase. It may hold, wait and owe all at once, as a
// semaphore does that has three permits, gives one back and asks for two more.
//
// # Six words
//
// A caller's interest in the lock, first a wait and then a hold, is a claim. What the process has
// of the lock in Redis is its stake. A granted stake, with the claims that hold it, is a tenure. In
// its first moments, the turn, waiters in this process are admitted with no call to Redis. The
// debt is the most that Redis may still have of the process. An heir is a waiting process for which
// another's release may write the key. All other words are under Words in docs/how-it-works.md.
//
// Three of those sound alike. A waiter's repeated Acquire is a recheck. A holder's early renewal is
// a check if it only looks for the key, and a check-in if it changes the key's expiry or note.
//
// # Where to look
//
//	lock.go          What happens in one step? Start here.
//	event.go         What goes into a step, and what comes out?
//	claim.go         What becomes of a caller? It has the state diagram.
//	validity.go      When is a hold valid?
//	tenure.go        What does the process have, and when is it renewed? It has the timeline.
//	turn.go          Who gets the lock once the process has it?
//	calls.go         What is asked of Redis next?
//	requests.go      What does each of those calls say?
//	conversation.go  How are calls and replies kept in order?
//	place.go         What is known of the process's wait in Redis's queue?
//	inheritance.go   When is it safe to hold a key that another process has handed over?
//	debt.go          What may Redis still have of us?
//	unlock.go        When does Unlock return, and with which error?
//	waiting.go       When does a wait end without the lock, and with which error?
//	invariants.go    What is always true between steps?
//
// Each of the rest is small, and can wait until you meet it:
//
//	alert.go         tells a holder that another caller waits
//	backoff.go       pauses after a call has failed
//	early.go         asks sooner when no message can come
//	extension.go     makes one hold last longer
//	holdback.go      waits while the store will not send a call
//	late_renewal.go  reports a renewal whose reply is overdue
//	instant.go       is the type of all times
//	queue.go         is the list that claims stand in
package lock
