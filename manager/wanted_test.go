package manager_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

func TestTheEndOfAHoldDoesNotCloseWanted(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m := w.open(manager.Config{})
		plain := lock(t, m, "job")
		inner := nest(t, m, plain)
		all := granted(t, goLockAll(t.Context(), m, []string{"first", "last"}))
		signals := []<-chan struct{}{plain.Wanted(), inner.Wanted(), all.Wanted()}
		unlockEach(t, inner, plain, all)
		synctest.Wait()
		for _, wanted := range signals {
			require.False(t, closed(wanted))
		}
	})
}
