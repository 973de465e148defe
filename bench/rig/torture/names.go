package main

import "slices"

const (
	// unfenced is taken without WithFence, which on Redlock is a different protocol.
	unfenced = "unfenced"
	// catalog is a read-write lock.
	catalog = "catalog"
	// vendor is a semaphore that also has readers and writers.
	vendor = "vendor"
	// anyOfPool stands for a call to LockAny, until that has taken a name of the pool.
	anyOfPool = "any"
)

var (
	pool  = []string{"stock", "orders"}
	names = slices.Concat(pool, []string{unfenced, catalog, vendor})
	// targets are what callers ask for.
	targets = slices.Concat(names, []string{anyOfPool})

	// posts are held for seconds by a process that has no waiter for them, as a leader's lock is. So
	// nothing makes it ask Redis before its renewal. Each lies on another shard of a Cluster.
	posts = []string{"post:a", "post:b", "post:d"}
	// checkedNames are all that clients contend for.
	checkedNames = slices.Concat(names, posts)
)

// modes lists the callers of a name. The first keep a shared name taken at all times, so that the
// others get in only if they are waited for.
func (a access) modes(name string) []mode {
	switch {
	case name == vendor && !a.isRedlock(): // which has no limits
		return []mode{light, heavy, reader, exclusive}
	case name == vendor || name == catalog:
		return []mode{reader, exclusive}
	default:
		return []mode{exclusive}
	}
}
