//go:build released

package released_test

import (
	"io"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/bench/rig/released"
	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

const (
	// patience bounds every wait for something that must happen. It is less than the default
	// lease, so a waiter that sleeps until the key expires runs out of it.
	patience = 20 * time.Second
	// never is a lease or a recheck that no test lives to see.
	never = time.Hour
)

type (
	request = released.Request
	kind    = released.Kind
)

// A process is a running peer.
type process struct {
	*redistest.PipedChild
	client  *rpc.Client
	mark    string // how its owners start
	logFile string
	version version
	redlock bool
}

func start(t *testing.T, v version, settings released.Settings) *process {
	t.Helper()
	p := &process{logFile: filepath.Join(t.TempDir(), "log"), version: v, redlock: len(settings.URLs) > 1}
	log, err := os.Create(p.logFile)
	require.NoError(t, err)
	cmd := exec.Command(v.binary())
	cmd.Stderr = log
	p.PipedChild, err = redistest.StartPipedChild(cmd)
	require.NoError(t, err)
	p.client = rpc.NewClient(struct {
		io.Reader
		io.WriteCloser
	}{p.Output, p.Input})
	t.Cleanup(func() {
		p.Close()
		assert.False(t, p.State().Exited(), "a %s process ended by itself", v)
		if t.Failed() {
			t.Logf("the log of %s (%s):\n%s", p.mark, v, p.log(t))
		}
		assert.NoError(t, log.Close())
	})
	require.NoError(t, p.client.Call("Service.Open", settings, &p.mark))
	return p
}

func (p *process) log(t *testing.T) string {
	text, err := os.ReadFile(p.logFile)
	require.NoError(t, err)
	return string(text)
}

// A hold is a lock that a peer has.
type hold struct {
	released.Grant
	holder *process
}

func (h hold) err() error { return h.holder.client.Call("Service.Err", h.Grant, nil) }

func (h hold) unlock() error { return h.holder.client.Call("Service.Unlock", h.Grant, nil) }

func (h hold) extend(d time.Duration) error {
	return h.holder.client.Call("Service.Extend", released.Extension{Grant: h.Grant, For: d}, nil)
}

func (h hold) transfer(t *testing.T, d time.Duration) (ticket string) {
	t.Helper()
	require.NoError(t, h.holder.client.Call("Service.Transfer", released.Extension{Grant: h.Grant, For: d}, &ticket))
	return ticket
}

func (h hold) wantedWithin(t *testing.T, d time.Duration) (wanted bool) {
	t.Helper()
	require.NoError(t, h.holder.client.Call("Service.Wanted", released.Extension{Grant: h.Grant, For: d}, &wanted))
	return wanted
}

func (h hold) awaitLost(t *testing.T) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.ErrorContains(t, h.err(), released.Lost) }, patience, 2*time.Millisecond)
}

// ask starts a call to Lock, and returns a function that waits for its outcome.
func (p *process) ask(r request) (outcome func() (hold, error)) {
	r.Wait = patience
	h := hold{holder: p}
	call := p.client.Go(method(r), r, &h.Grant, nil)
	return func() (hold, error) {
		<-call.Done
		return h, call.Error
	}
}

func method(r request) string {
	switch {
	case r.Pool != nil:
		return "Service.LockAny"
	case r.Kind != (kind{}):
		return "Service.LockAs"
	}
	return "Service.Lock"
}

func granted[H any](t *testing.T, outcome func() (H, error)) H {
	t.Helper()
	h, err := outcome()
	require.NoError(t, err)
	return h
}

func (p *process) lock(t *testing.T, r request) hold {
	t.Helper()
	return granted(t, p.ask(r))
}

func (p *process) requireTaken(t *testing.T, name string) {
	t.Helper()
	p.requireRefused(t, request{Name: name})
}

func (p *process) requireRefused(t *testing.T, r request) {
	t.Helper()
	require.ErrorContains(t, p.client.Call(method(r), r, nil), released.NotAcquired)
}

func (p *process) status(t require.TestingT, name string) (status manager.Status) {
	require.NoError(t, p.client.Call("Service.Status", name, &status))
	return status
}

func (p *process) forceUnlock(t *testing.T, name string) {
	t.Helper()
	var removed bool
	require.NoError(t, p.client.Call("Service.ForceUnlock", name, &removed))
	require.True(t, removed)
}

func (p *process) revoke(t *testing.T, name, owner string) (removed bool) {
	t.Helper()
	require.NoError(t, p.client.Call("Service.Revoke", released.Revocation{Name: name, Owner: owner}, &removed))
	return removed
}

func (p *process) list(t *testing.T, prefix string) (entries []manager.Entry) {
	t.Helper()
	require.NoError(t, p.client.Call("Service.List", prefix, &entries))
	return entries
}

// awaitQueue waits until p sees that n processes wait for name.
//
// On Redlock the first release may count the holder too:
//  1. The first server to run a release wakes the next process.
//  2. That process wins two servers, but reaches the third before the release does, and queues there.
//  3. That release reports the longest queue of the three, where later ones go by a majority.
func (p *process) awaitQueue(t *testing.T, name string, n int) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		counts := []int{n}
		if p.redlock && p.version == format1 {
			counts = append(counts, n+1)
		}
		assert.Contains(t, counts, p.status(t, name).WaitingProcesses)
	}, patience, 2*time.Millisecond)
}

// awaitIdle waits until p sees no holder and no waiter. On Redlock, Unlock returns before the last
// server has run the release.
func (p *process) awaitIdle(t *testing.T, name string) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Zero(t, p.status(t, name)) }, patience, 2*time.Millisecond)
}
