//go:build redisson

package redisson_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A kind is one of Redisson's lock classes.
type kind string

const (
	plain  kind = "plain"
	fenced kind = "fenced"
	fair   kind = "fair"
	spin   kind = "spin"
	read   kind = "read"
	write  kind = "write"
	red    kind = "red" // over all of the JVM's clients
)

// watchdog is the lease by which Redisson's callers ask for renewal.
const watchdog = -time.Millisecond

// notOwner is what unlock throws if the thread does not hold the lock.
const notOwner = "IllegalMonitorStateException"

// An rlock is a Redisson lock object, and the Java thread that uses it.
type rlock struct {
	owner string // client id and thread id
	call  func(method string, args ...string) (string, error)
}

func (j *jvm) open(t *testing.T, k kind, name string) rlock {
	t.Helper()
	call := j.newCaller()
	owner, err := call("open", string(k), name)
	require.NoError(t, err)
	return rlock{owner, call}
}

// lock blocks, and leaves the lease to the watchdog.
func (l rlock) lock() error {
	_, err := l.call("lock")
	return err
}

func (l rlock) lockAndGetToken() (int64, error) {
	token, err := l.call("lockAndGetToken")
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(token, 10, 64)
}

func (l rlock) unlock() error {
	_, err := l.call("unlock")
	return err
}

func (l rlock) tryLock(t *testing.T, wait, lease time.Duration) bool {
	t.Helper()
	return l.ask(t, "tryLock", millis(wait), millis(lease))
}

// ask calls a method that returns a boolean.
func (l rlock) ask(t *testing.T, method string, args ...string) bool {
	t.Helper()
	answer, err := l.call(method, args...)
	require.NoError(t, err)
	return answer == "true"
}
