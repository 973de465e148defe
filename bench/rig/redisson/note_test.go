//go:build redisson

package redisson_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

// noted returns once the note is in Redis.
func (f *fleet) noted(t *testing.T, name, note string) *manager.Hold {
	m := f.manager(t)
	hold := lock(t, m, name, manager.WithNote(note))
	status, err := m.Status(t.Context(), name)
	require.NoError(t, err)
	require.Equal(t, note, status.Note)
	return hold
}

func (f *fleet) javaRespectsANote(t *testing.T, name string) {
	hold, java := f.noted(t, name, "nightly export"), f.java.open(t, plain, name)
	require.False(t, java.tryLock(t, 0, never))
	f.wake(t, name, java.lock, hold.Unlock)
	require.NoError(t, java.unlock())
}

// A Java reader joins any exclusive lock. As it leaves, it takes each number in the hash for a count
// of holds, and makes a call for each. A note must not be able to keep Redis busy in that way.
func (f *fleet) aNoteIsNoHoldCount(t *testing.T, name string) {
	const count = 100_000
	hold, java := f.noted(t, name, strconv.Itoa(count)), f.java.open(t, read, name)
	require.True(t, java.tryLock(t, 0, never))
	before, err := f.primaries[0].Calls("pttl")
	require.NoError(t, err)
	require.NoError(t, java.unlock())
	after, err := f.primaries[0].Calls("pttl")
	require.NoError(t, err)
	require.Less(t, after-before, count)
	_ = hold.Unlock() // the reader may have taken the key with it
}
