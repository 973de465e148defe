//go:build redisson

package redisson_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

// These pin what docs/migrating.md says of Redisson's other locks.

func (f *fleet) fairAndSpinLocksExclude(t *testing.T, name string) {
	f.excludes(t, fair, name+"/fair")
	f.excludes(t, spin, name+"/spin")
}

func (f *fleet) readWriteLockDoesNotExclude(t *testing.T, prefix string) {
	m := f.manager(t)
	for _, k := range []kind{read, write} {
		name := prefix + "/" + string(k)
		java := f.java.open(t, k, name)
		require.True(t, java.tryLock(t, 0, never))
		requireTaken(t, m, name)
		require.NoError(t, java.unlock())

		hold := lock(t, m, name)
		require.True(t, java.tryLock(t, 0, never), "Redisson now respects a plain lock: update the docs")
		require.ErrorIs(t, hold.Unlock(), manager.ErrLost, "Go finds the intruder only as it leaves")
	}
}
