//go:build released

package released_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/bench/rig/released"
)

// format2Stories are those for a pair in which both have shares, notes, transfers and notices.
func (p pair) format2Stories() map[string]func(*testing.T, string) {
	stories := map[string]func(*testing.T, string){
		"readers":        p.readers,
		"renewed shares": p.renewedShares,
		"notes":          p.notes,
		"transfer":       p.transfer,
		"wanted":         p.wanted,
		"revoke a share": p.revokeShare,
	}
	if !p.isRedlock() { // which has no limits
		stories["permits"] = p.permits
	}
	return stories
}

func reading(name string) request { return request{Name: name, Kind: kind{Shared: true}} }

// awaitSharers waits until both see the counts. On Redlock they lag while the servers differ.
func (p pair) awaitSharers(t *testing.T, name string, sharers, permits int) {
	t.Helper()
	for _, each := range []*process{p.a, p.b} {
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			status := each.status(t, name)
			assert.Equal(t, sharers, status.Sharers)
			assert.Equal(t, permits, status.Permits)
		}, patience, 2*time.Millisecond)
	}
}

func (p pair) readers(t *testing.T, name string) {
	first, second := p.a.lock(t, reading(name)), p.b.lock(t, reading(name))
	p.awaitSharers(t, name, 2, 0)
	require.Contains(t, p.b.status(t, name).Owner, p.a.mark, "the owner is the one that came first")
	require.NoError(t, second.unlock())
	p.b.requireTaken(t, name)

	writer := p.b.ask(request{Name: name})
	p.awaitSleep(t, p.a, name, 1)
	require.NoError(t, first.unlock())
	written := granted(t, writer)

	p.a.requireRefused(t, reading(name))
	reader := p.a.ask(reading(name))
	p.awaitSleep(t, p.b, name, 1)
	require.NoError(t, written.unlock())
	require.NoError(t, granted(t, reader).unlock())
	p.b.awaitIdle(t, name)
}

// A share ends by its own lease, whichever version has written to the key since.
func (p pair) renewedShares(t *testing.T, name string) {
	const lease = 1500 * time.Millisecond
	renewed, fixed := reading(name), reading(name)
	renewed.Renewed, fixed.Fixed = lease, lease
	kept, lapsing := p.a.lock(t, renewed), p.b.lock(t, fixed)
	lapsing.awaitLost(t)
	p.awaitSharers(t, name, 1, 0)
	p.b.requireTaken(t, name)
	require.NoError(t, kept.unlock())
	p.b.awaitIdle(t, name)
}

func (p pair) permits(t *testing.T, name string) {
	taking := func(weight int) request { return request{Name: name, Kind: kind{Limit: 5, Weight: weight}} }
	first := p.a.lock(t, taking(3))
	p.b.requireRefused(t, taking(3))
	second := p.b.lock(t, taking(2))
	p.awaitSharers(t, name, 2, 5)
	p.a.requireRefused(t, taking(1))
	require.NoError(t, second.unlock())

	waiter := p.b.ask(taking(5))
	p.awaitSleep(t, p.a, name, 1)
	require.NoError(t, first.unlock())
	require.NoError(t, granted(t, waiter).unlock())
	p.a.awaitIdle(t, name)
}

func (p pair) notes(t *testing.T, name string) {
	const note = "export: 库存 \"all\"\n"
	for _, shared := range []bool{false, true} {
		h := p.a.lock(t, request{Name: name, Kind: kind{Shared: shared, Note: note}})
		status := p.b.status(t, name)
		require.Equal(t, note, status.Note)
		entries := p.b.list(t, name)
		require.Len(t, entries, 1)
		require.Equal(t, []string{name, status.Owner, note}, []string{entries[0].Name, entries[0].Owner, entries[0].Note})

		waiter := p.b.ask(request{Name: name})
		p.awaitSleep(t, p.a, name, 1)
		require.NoError(t, h.unlock())
		h = granted(t, waiter)
		require.Empty(t, p.a.status(t, name).Note, "the note has gone with its holder")
		require.NoError(t, h.unlock())
		p.a.awaitIdle(t, name)
	}
}

func (p pair) transfer(t *testing.T, name string) {
	first := p.a.lock(t, request{Name: name, Fence: true, Kind: kind{Note: "first"}})
	resume := request{Name: name, Fence: true, Kind: kind{Ticket: first.transfer(t, never)}}
	p.b.requireTaken(t, name)
	require.InEpsilon(t, never, p.b.status(t, name).TTL, 0.05)

	second := p.b.lock(t, resume)
	require.Greater(t, second.Token, first.Token)
	_, err := p.a.ask(resume)()
	require.ErrorContains(t, err, released.Lost, "a ticket works once")
	p.a.requireTaken(t, name)
	require.NoError(t, second.unlock())
	require.NoError(t, p.a.lock(t, request{Name: name}).unlock(), "nothing of the first hold is left")
}

func (p pair) wanted(t *testing.T, name string) {
	h := p.a.lock(t, request{Name: name, Renewed: never})
	require.False(t, h.wantedWithin(t, 50*time.Millisecond))
	waiter := p.b.ask(request{Name: name})
	require.True(t, h.wantedWithin(t, patience))
	require.NoError(t, h.unlock())
	require.NoError(t, granted(t, waiter).unlock())
}

func (p pair) revokeShare(t *testing.T, name string) {
	r := reading(name)
	r.Fixed = never
	revoked, spared := p.a.lock(t, r), p.b.lock(t, r)
	p.awaitSettled(t, name)
	require.True(t, p.b.revoke(t, name, p.b.status(t, name).Owner))
	revoked.awaitLost(t)
	p.awaitSharers(t, name, 1, 0)
	require.NoError(t, spared.unlock())
}
