package scripts_test

import (
	"time"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/scripts"
)

// The requests and messages that the tests are told in.

const (
	job      = "job"
	lease    = 30 * time.Second
	patience = 3 * time.Second

	// redissonOwner is the field of a Java thread.
	redissonOwner = "0b8f3c1e-52a7-4d09-9c64-7e1f2a3b4c5d:17"
)

// take asks for the whole lock, and does not wait.
func take(serial int64) store.Request {
	return store.Request{Op: store.Acquire, Serial: serial, Want: store.Want{Stake: store.Stake{TTL: lease}}}
}

// share asks for a share with exactly so many permits. Readers have none, and no limit.
func share(serial int64, permits, limit int) store.Request {
	request := take(serial)
	request.Want.Shared = true
	request.Want.Permits = permits
	request.Want.Least = permits
	request.Want.Limit = limit
	return request
}

// waiting makes a request join the queue if it is refused.
func waiting(request store.Request) store.Request {
	request.Place.Patience = patience
	return request
}

// heir is waiting, for a process that may be handed the key.
func heir(request store.Request) store.Request {
	request.Place.Heir = true
	return waiting(request)
}

// from makes a request restate the position that an earlier refusal gave.
func from(refusal store.Reply, request store.Request) store.Request {
	request.Place.Position = refusal.Position
	return waiting(request)
}

// renew keeps the whole lock that was granted under since. A higher serial makes it a check-in.
func renew(since, serial int64, ttl time.Duration) store.Request {
	return store.Request{Op: store.Renew, Since: since, Serial: serial, Keep: store.Stake{TTL: ttl}}
}

func renewShare(since, serial int64, permits int) store.Request {
	return store.Request{Op: store.Renew, Since: since, Serial: serial, Keep: store.Stake{TTL: lease, Shared: true, Permits: permits}}
}

func release(serial int64) store.Request { return store.Request{Op: store.Release, Serial: serial} }

// yield ends the turn of a lock that was granted under since, and asks again.
func yield(since, serial int64) store.Request {
	request := waiting(take(serial))
	request.Yields = true
	request.Since = since
	return request
}

func wake(process, payload string) string {
	return "PUBLISH " + scripts.WakeChannel(job, scripts.OwnerPrefix+process) + " " + payload
}

func notice(process string) string { return "PUBLISH " + scripts.OwnerPrefix + process + " " + job }

// announcement tells Redisson's waiters to try the lock.
var announcement = "PUBLISH " + scripts.RedissonChannel(job) + " 0"

func restore(serial int64) store.Request {
	request := renew(serial, serial, lease)
	request.Op = store.Restore
	return request
}
