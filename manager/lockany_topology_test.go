//go:build topology

package manager_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestPoolOutlastsAShard(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*redistest.Server){"dead": (*redistest.Server).Kill, "frozen": (*redistest.Server).Freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			poolOutlastsAShard(t, fail)
		})
	}
}

func poolOutlastsAShard(t *testing.T, fail func(*redistest.Server)) {
	cluster := redistest.Must(t, redistest.StartCluster)
	for _, server := range cluster.Servers {
		configure(t, server, "cluster-require-full-coverage", "no", "cluster-replica-no-failover", "yes")
	}
	failing := cluster.Servers[0]
	fails := func(key string) bool {
		primary, err := cluster.Primary(key)
		require.NoError(t, err)
		return primary == failing
	}
	// The shard has two names and the turnstile, and the others have two names.
	var lost, left, names []string
	for i := 0; len(names) < 4 || !fails(turnstileOf(names)); i++ {
		name := "id:" + strconv.Itoa(i)
		if fails(name) {
			lost = append([]string{name}, lost[:min(len(lost), 1)]...)
		} else {
			left = append([]string{name}, left[:min(len(left), 1)]...)
		}
		names = slices.Concat(lost, left)
	}

	a, b := open(t, manager.Config{}, cluster.URL()), open(t, manager.Config{}, cluster.URL())
	holds := map[string]*manager.Hold{}
	for _, name := range names {
		holds[name] = lock(t, a, name)
	}
	first := goLockAny(t.Context(), a, names)
	eventually(t, "the first has the turnstile", func() bool { return a.Stats().Waiters == len(names) })
	second := goLockAny(t.Context(), b, names)
	eventually(t, "the second waits for it", func() bool { return status(t, a, turnstileOf(names)).WaitingProcesses == 1 })

	fail(failing)
	unlockEach(t, holds[left[0]])
	h := granted(t, first)
	unlockEach(t, h)
	h = granted(t, second)
	require.Equal(t, left[0], h.Name(), "a turnstile that is lost during the wait is passed")

	late := open(t, manager.Config{}, cluster.Servers[1].URL())
	for _, m := range []*manager.Manager{b, late} {
		requirePoolTaken(t, m, names)
		requireOnly(t, errorOf(m.LockAny(t.Context(), names, manager.WithWait(2*time.Second))), manager.ErrNotAcquired)
		requireOnly(t, errorOf(m.LockAny(t.Context(), lost, manager.WithWait(0))), manager.ErrUnavailable)

		waiter, behind := goLockAny(t.Context(), m, names), goLockAny(t.Context(), m, names)
		eventually(t, "only one queues for the names", func() bool { return m.Stats().Waiters == 2+len(left) })
		unlockEach(t, h, holds[left[1]])
		unlockEach(t, granted(t, waiter), granted(t, behind))

		h = lockAny(t, m, names, manager.WithWait(0))
		holds[left[1]] = lockAny(t, m, names, manager.WithWait(0))
	}
}
