//go:build redisson

package redisson_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

// strayBraces form no hash tag, so Redisson's keys for such a name fall in several slots.
var strayBraces = []string{"a{b", "a{}b", "a}b"}

// sharesNames checks that both sides derive the same key, channel and counter from a name.
func (f *fleet) sharesNames(t *testing.T, names ...string) {
	m := f.manager(t)
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			java := f.java.open(t, fenced, name)
			f.passToJava(t, m, java, name)
			f.passToGo(t, m, java, name)

			hold := lock(t, m, name, manager.WithFence())
			require.NoError(t, hold.Unlock())
			token, err := java.lockAndGetToken()
			require.NoError(t, err)
			require.Greater(t, token, hold.Fence())
			require.NoError(t, java.unlock())
		})
	}
}

// cannotUnlockStrayBraces pins a limit of Redisson's on a Cluster. Exclusion still holds.
func (f *fleet) cannotUnlockStrayBraces(t *testing.T) {
	m := f.manager(t)
	for _, name := range strayBraces {
		java := f.java.open(t, plain, name)
		hold := lock(t, m, name)
		require.False(t, java.tryLock(t, 0, never))
		require.NoError(t, hold.Unlock())

		require.True(t, java.tryLock(t, 0, never))
		require.ErrorContains(t, java.unlock(), "CROSSSLOT")
		requireTaken(t, m, name)

		removed, err := m.ForceUnlock(t.Context(), name)
		require.NoError(t, err)
		require.True(t, removed)
		_, err = m.TryLock(t.Context(), name, manager.WithFence())
		require.ErrorIs(t, err, manager.ErrInvalid)
	}
}
