package main

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

const clientCount = 4

// A member is one client's place in a run. It has its own proxy to each server, so that a fault
// can cut off one client from some servers. Its process is replaced when it is killed.
type member struct {
	orders  orders
	proxies []*redistest.Proxy
	journal *journal
	log     *os.File

	*redistest.PipedChild // nil until the first start

	drained   chan struct{} // the journal has all of the output
	dismissed atomic.Bool   // the process has been told to close
}

// halves splits the fleet at random.
func halves(rng *rand.Rand, fleet []*member) (some, others []*member) {
	mixed := slices.Clone(fleet)
	rng.Shuffle(len(mixed), func(i, j int) { mixed[i], mixed[j] = mixed[j], mixed[i] })
	return mixed[:len(mixed)/2], mixed[len(mixed)/2:]
}

func (m *member) connect(d *deployment) error {
	m.orders.Routes = map[string]string{}
	for _, addr := range d.addrs() {
		proxy, err := redistest.StartProxy(addr)
		if err != nil {
			return err
		}
		m.proxies = append(m.proxies, proxy)
		m.orders.Routes[addr] = proxy.Addr()
		if d.hides(addr) {
			proxy.Refuse()
		}
	}
	return nil
}

func (m *member) proxyTo(s *server) *proxy {
	return m.proxies[slices.IndexFunc(m.proxies, func(p *proxy) bool { return p.Addr() == m.orders.Routes[s.Addr()] })]
}

func (m *member) start(seed uint64) error {
	m.orders.Seed = seed
	encoded, err := json.Marshal(m.orders)
	if err != nil {
		return err
	}
	cmd := redistest.SelfCommand(clientVariable, string(encoded))
	cmd.Stderr = m.log
	child, err := redistest.StartPipedChild(cmd)
	if err != nil {
		return err
	}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		defer child.Close()
		m.journal.follow(child.Output)
		// A panic has an exit status, and our SIGKILL has none.
		if state := child.State(); state.Exited() && !m.dismissed.Load() {
			m.journal.violate("client %d ended by itself: %v", m.orders.Client, state)
		}
	}()
	m.PipedChild = child
	m.drained = drained
	return nil
}

func (m *member) crash() {
	m.Kill()
	<-m.drained
}

// retire has the process close its manager and exit.
func (m *member) retire() {
	m.dismissed.Store(true)
	_ = m.Input.Close()
	select {
	case <-m.drained:
		if state := m.State(); !state.Success() {
			m.journal.violate("client %d did not close cleanly: %v", m.orders.Client, state)
		}
	case <-time.After(2 * closeTimeout):
		m.journal.violate("client %d hangs in or after Close", m.orders.Client)
	}
}

func (m *member) close() {
	if m.PipedChild != nil {
		m.crash()
	}
	for _, proxy := range m.proxies {
		proxy.Close()
	}
}
