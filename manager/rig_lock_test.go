package manager_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/scripts"
)

func errorOf[T any](_ T, err error) error { return err }

// requireToldFirst has a rival take h's lock as soon as it can. By then h must be lost.
func requireToldFirst(t *testing.T, h *manager.Hold, rival *manager.Manager, name string) {
	t.Helper()
	eventually(t, "the rival has the lock", func() bool { return errorOf(rival.TryLock(t.Context(), name)) == nil })
	require.ErrorIs(t, h.Err(), manager.ErrLost, "two holders of %s", name)
}

// awaitRenewal returns once Redis has seen the lock renewed.
func awaitRenewal(t *testing.T, m *manager.Manager, name string) {
	t.Helper()
	last := status(t, m, name).TTL
	eventually(t, "the lock is renewed", func() bool {
		before := last
		last = status(t, m, name).TTL
		return last > before+10*time.Millisecond
	})
}

func numbered(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("%04d", i))
	}
	return names
}

func turnstileOf(names []string) string { return scripts.PoolKey(slices.Sorted(slices.Values(names))) }

// causeOf returns what an error says of a refusal. A replica is left before it has refused anything.
func causeOf(code string) string {
	if code == "READONLY" || code == "MASTERDOWN" {
		return "replica"
	}
	return code
}

// holdEachKind takes locks whose next calls to Redis all differ.
func holdEachKind(t *testing.T, m *manager.Manager, lease manager.Option) map[string]*manager.Hold {
	t.Helper()
	first := lock(t, m, "handed off", manager.WithNote("first"), lease)
	second := queueUp(t, m, "handed off", manager.WithNote("second"), lease)
	require.NoError(t, first.Unlock())
	return map[string]*manager.Hold{
		"handed off": granted(t, second),
		"plain":      lock(t, m, "plain", lease),
		"read":       lock(t, m, "read", manager.WithShared(), lease),
		"permit":     lock(t, m, "permit", manager.WithLimit(2), lease),
	}
}

func nothing(context.Context) error { return nil }

func lock(t testing.TB, m *manager.Manager, name string, opts ...manager.Option) *manager.Hold {
	t.Helper()
	h, err := m.Lock(context.Background(), name, append([]manager.Option{manager.WithWait(patience)}, opts...)...)
	require.NoError(t, err)
	return h
}

func requireTaken(t testing.TB, m *manager.Manager, name string, opts ...manager.Option) {
	t.Helper()
	_, err := m.TryLock(t.Context(), name, opts...)
	requireOnly(t, err, manager.ErrNotAcquired)
}

// requireKeptOut has a caller wait in Redis's queue for d, and returns once it has left.
// WithWait would not do: a wait that ends during a slow recheck is ErrUnavailable,
// and until its place has gone, a release can still hand it the lock.
func requireKeptOut(t testing.TB, m *manager.Manager, name string, d time.Duration, opts ...manager.Option) {
	t.Helper()
	before := status(t, m, name).WaitingProcesses
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	waiter := goLock(ctx, m, name, opts...)
	eventually(t, "the caller queues", func() bool { return len(waiter) > 0 || status(t, m, name).WaitingProcesses > 0 })
	time.Sleep(d)
	giveUp()
	require.ErrorIs(t, receive(t, waiter).err, context.Canceled)
	eventually(t, "it leaves the queue", func() bool { return status(t, m, name).WaitingProcesses <= before })
}

func requireFree(t testing.TB, m *manager.Manager, name string, opts ...manager.Option) {
	t.Helper()
	require.NoError(t, m.Do(t.Context(), name, nothing, append([]manager.Option{manager.WithWait(0)}, opts...)...))
}

// requireOnly checks that err is an *Error of this kind and no other.
func requireOnly(t testing.TB, err, kind error) {
	t.Helper()
	require.ErrorAs(t, err, new(*manager.Error))
	require.ErrorIs(t, err, kind)
	for _, other := range []error{
		manager.ErrNotAcquired, manager.ErrUnavailable, manager.ErrLost, manager.ErrReleased,
		manager.ErrClosed, manager.ErrQueueFull, manager.ErrInvalid,
	} {
		if other != kind { //nolint:errorlint // the sentinels themselves
			require.NotErrorIs(t, err, other)
		}
	}
}

type attempt struct {
	hold *manager.Hold
	err  error
}

// goLock calls Lock in the background.
func goLock(ctx context.Context, m *manager.Manager, name string, opts ...manager.Option) <-chan attempt {
	c := make(chan attempt, 1)
	go func() {
		h, err := m.Lock(ctx, name, opts...)
		c <- attempt{h, err}
	}()
	return c
}

// queueUp is goLock, but returns only once the caller is in m's queue, and m in Redis's.
func queueUp(t testing.TB, m *manager.Manager, name string, opts ...manager.Option) <-chan attempt {
	t.Helper()
	before := status(t, m, name)
	c := goLock(t.Context(), m, name, opts...)
	ours := strings.HasPrefix(before.Owner, m.Stats().Process)
	eventually(t, "the caller queues", func() bool {
		if len(c) > 0 {
			require.FailNow(t, "the caller did not have to wait", "its error: %v", (<-c).err)
		}
		s := status(t, m, name)
		inRedis := s.WaitingProcesses > before.WaitingProcesses && m.Stats().Subscriptions > 0
		return s.LocalWaiters > before.LocalWaiters && (ours || before.LocalWaiters > 0 || inRedis)
	})
	return c
}

func granted(t testing.TB, c <-chan attempt) *manager.Hold {
	t.Helper()
	a := receive(t, c)
	require.NoError(t, a.err)
	return a.hold
}

func isTaken(err error) bool { return errors.Is(err, manager.ErrNotAcquired) }

// permits asks for weight permits out of limit.
func permits(weight, limit int, more ...manager.Option) []manager.Option {
	return append(more, manager.WithWeight(weight), manager.WithLimit(limit))
}

var oddNames = []string{
	"job", "{job}", "Job", "job ", " ", "a b", "a{b}c", "{}", "}x", "{x", "a}b", "a{b", "a{}b", "a%7Bb", "*", "库存:一",
	"\x00\xff\r\n", "'); redis.call('FLUSHALL') --", "deadletter", "$1", strings.Repeat("n", 4096),
}

func goLockAll(ctx context.Context, m *manager.Manager, names []string, opts ...manager.Option) <-chan attempt {
	c := make(chan attempt, 1)
	go func() {
		h, err := m.LockAll(ctx, names, opts...)
		c <- attempt{h, err}
	}()
	return c
}

func poolOf(n int) (names []string) {
	for i := range n {
		names = append(names, "id:"+strconv.Itoa(i))
	}
	return names
}

func lockAny(t testing.TB, m *manager.Manager, names []string, opts ...manager.Option) *manager.Hold {
	t.Helper()
	h, err := m.LockAny(context.Background(), names, append([]manager.Option{manager.WithWait(patience)}, opts...)...)
	require.NoError(t, err)
	require.Contains(t, names, h.Name())
	return h
}

func goLockAny(ctx context.Context, m *manager.Manager, names []string, opts ...manager.Option) <-chan attempt {
	c := make(chan attempt, 1)
	go func() {
		h, err := m.LockAny(ctx, names, opts...)
		c <- attempt{h, err}
	}()
	return c
}

func requirePoolTaken(t testing.TB, m *manager.Manager, names []string, opts ...manager.Option) {
	t.Helper()
	_, err := m.LockAny(t.Context(), names, append(opts, manager.WithWait(0))...)
	requireOnly(t, err, manager.ErrNotAcquired)
}

// awaitFirstInLine waits until another process has a place for each of the names.
func awaitFirstInLine(t testing.TB, m *manager.Manager, names []string) {
	t.Helper()
	for _, name := range names {
		eventually(t, "the caller queues", func() bool { return status(t, m, name).WaitingProcesses == 1 })
	}
}

// nest re-enters "job" inside h, with no wait.
func nest(t *testing.T, m *manager.Manager, h *manager.Hold, opts ...manager.Option) *manager.Hold {
	t.Helper()
	inner, err := m.TryLock(h.Context(), "job", opts...)
	require.NoError(t, err)
	return inner
}

func unlockEach(t *testing.T, holds ...*manager.Hold) {
	t.Helper()
	for _, h := range holds {
		require.NoError(t, h.Unlock())
	}
}

func transfer(t *testing.T, h *manager.Hold, d time.Duration) string {
	t.Helper()
	ticket, err := h.Transfer(t.Context(), d)
	require.NoError(t, err)
	return ticket
}
