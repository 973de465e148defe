// Package actors runs one actor for each lock name that is in use. The actor
// owns the name's waiter queue, subscription and renewal timer.
//
// It is not part of actorlock's API, and may change in any release.
//
// # Words
//
// A claim is one caller's interest in a lock: first a place in the queue, then
// a hold. A tenure is one grant from Redis to the process. During its first
// moments, the turn, the process hands the lock from claim to claim by itself.
//
// # Reading order
//
// The decisions are in lock.go, with waiting.go, holding.go and releasing.go for
// its three phases. They do no I/O and read no clock, so a simulation can drive
// them. actor.go connects them to protoactor, the store and real timers;
// registry.go finds the actor of a name; claim.go is the caller's side.
package actors
