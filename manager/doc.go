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
