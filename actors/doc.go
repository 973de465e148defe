// Package actors runs one actor for each lock name that is in use. The actor
// owns the name's waiter queue, subscription and renewal timer.
//
// It is not part of actorlock's API, and may change in any release.
//
// The decisions are in package internal/lock: start reading there. This package is
// their shell, and has all the goroutines, mutexes and clocks:
//
//	actor.go     steps a lock, and carries out its effects
//	claim.go     is the caller's side, and hold.go the part that needs no message
//	registry.go  finds the actor of a name
//	alarms.go    rings the actors' alarms
//	ration.go    limits their early asks
//	shell.go     runs an actor in protoactor, with the mailbox of mailbox.go
//
// The wait budget is the caller's: package manager withdraws the claim. If a grant
// crosses that withdrawal, the actor has already answered, so Withdraw returns
// nil, and the caller keeps the hold or undoes it.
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
