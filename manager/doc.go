// Package manager provides locks in Redis, so that only one goroutine in all of your
// processes works on a thing at a time.
//
//	m, err := manager.Open("redis://localhost:6379", manager.Config{})
//	...
//	err = m.Do(ctx, "stock:42", func(ctx context.Context) error {
//		return sell(ctx) // ctx ends if the lock is lost
//	})
//
// A lock has a lease, which the manager renews for as long as the lock is held. If the
// holder's process crashes, the lease runs out and the next caller gets the lock. A holder
// that cannot renew in time loses the lock, and its context ends. Work that a pause could
// carry past that moment needs a fencing token: see [Hold.Fence].
//
// Make one [Manager] for the whole process, and close it when you shut down. Its callers
// queue for a name in memory, in order of arrival, and share their calls to Redis.
// Processes take turns. An exclusive lock has the same form in Redis as Redisson's, so Go
// and Java programs exclude each other.
//
// # Other kinds of lock
//
// The same calls take a read-write lock or a semaphore:
//
//	m.Do(ctx, "config", read, manager.WithShared())  // beside other readers
//	m.Do(ctx, "config", write)                       // alone
//	m.Do(ctx, "vendor", call, manager.WithLimit(10)) // ten at a time, in all processes
//
// [Manager.Lock] returns a [Hold] that you unlock yourself, and a [Locker] fits interfaces
// that unlock by name. [Manager.LockAll] takes several names together, and
// [Manager.LockAny] takes one name of a pool. [Hold.Transfer] lets another process finish
// the work under the same lock.
//
// # Looking at locks
//
// [Manager.List] and [Manager.Parties] show what is held and by whom, and [WithNote] lets a
// holder say why. [Manager.Watch] follows a lock as it changes hands, and [Manager.Revoke]
// breaks one that is stuck.
//
// # Names and errors
//
// A name is any non-empty string of up to 4 KiB. Every error of a call is an
// [*Error] that matches, with [errors.Is], one of the Err variables or the
// error of the caller's context. Only a bug in this package, which is logged
// with its stack, gives an error that matches none.
package manager

// A map of the package, for maintainers.
//
// This package is the API. It checks arguments, limits waits, and makes contexts and errors.
// Package actors decides who holds a lock. For claim, handoff, stand-in and the like, see Words
// in docs/how-it-works.md.
//
// The name of a file begins with its feature. To follow one Lock and its Unlock, read lock.go,
// lock_attempt.go, hold_name.go and hold_unlock.go, in that order.
//
//	manager*     the Manager: opening, closing, checks of arguments, and queries outside any actor
//	config.go    the settings of a manager
//	options.go   the settings of one call
//	lock.go      Lock and TryLock
//	lock_*       an attempt, which is a hold that its caller does not have yet
//	hold*        the Hold, and the nameHold behind it: Unlock, Extend and Wanted
//	context*     a hold's context, and how a context carries holds
//	do*          Do, and the grace that it gives its function
//	reentry*     calls that take a lock which their context already carries
//	transfer*    Transfer, Resume and their tickets
//	lockall*     LockAll, and the groupHold behind its Hold
//	lockany*     LockAny, and its pools of names
//	locker*      the Locker, which unlocks by name
//	status*      Status, List and Parties
//	watch*       Watch
//	revoke.go    ForceUnlock and Revoke
//	stats*       Stats, and what the metrics read
//	stuck*       the warnings of Config.LongHold
//	errors*      the errors, and their messages
//	channels.go  helpers for channels
//
// Tests have the prefix of the feature or the deployment that they test. The helpers that they
// share are in rig_*.
