package scripts

import (
	"strconv"
	"strings"
)

// OwnerPrefix starts the id of every actorlock process, and so every owner.
// By it the scripts tell our locks from those of other clients.
const OwnerPrefix = "actorlock/"

const queueSuffix = ":actorlock:queue"

// braces escapes a key's braces, so that they form no hash tag.
var braces = strings.NewReplacer("%", "%25", "{", "%7B", "}", "%7D")

// QueueKey names the sorted set in which processes wait for a lock.
//
// It starts with the lock's key, so that one ACL pattern covers both, and it
// lies in the same Cluster slot, whatever braces the key has.
func QueueKey(lock string) string {
	if !strings.Contains(lock, "{") && !strings.Contains(lock, "}") {
		return lock + queueSuffix + "{" + lock + "}"
	}
	if _, ok := hashTag(lock); ok {
		return lock + queueSuffix
	}
	// The key's stray braces would spoil a tag, whether the key stood before it or inside it.
	// So they are escaped, and the tag is a number that has the key's slot.
	return braces.Replace(lock) + queueSuffix + "{" + strconv.Itoa(tagOf(Slot(lock))) + "}"
}

// WakeChannel names the channel on which one process hears that it should ask for the
// lock again, or has inherited it.
func WakeChannel(lock, process string) string {
	return QueueKey(lock) + ":" + process
}

// RedissonChannel names the channel on which Redisson announces a release.
func RedissonChannel(lock string) string {
	return redissonName("redisson_lock__channel:", lock)
}

// CounterKey names the fencing counter, which Redisson's RFencedLock shares.
func CounterKey(lock string) string {
	return redissonName("redisson_lock_token:", lock)
}

// redissonName follows Redisson in taking any "{" for a hash tag. For a lock
// with stray braces the result is in another slot than the lock.
func redissonName(prefix, lock string) string {
	if strings.Contains(lock, "{") {
		return prefix + lock
	}
	return prefix + "{" + lock + "}"
}
