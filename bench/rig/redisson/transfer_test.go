//go:build redisson

package redisson_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func (f *fleet) javaRespectsATransfer(t *testing.T, name string) {
	java := f.java.open(t, plain, name)
	ticket, err := lock(t, f.manager(t), name).Transfer(t.Context(), never)
	require.NoError(t, err)
	require.False(t, java.tryLock(t, 0, never))

	f.wake(t, name, java.lock, func() error {
		resumed, err := f.manager(t).Resume(t.Context(), name, ticket)
		require.NoError(t, err, "it passes Java's waiter")
		return resumed.Unlock()
	})
	require.NoError(t, java.unlock())
}
