package main

import (
	"encoding/json"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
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

	*redistest.Child
	cmd       *exec.Cmd
	input     io.Closer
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
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self)
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	output, stdout := io.Pipe()
	cmd.Env = append(os.Environ(), clientVariable+"="+string(encoded))
	cmd.Stdout, cmd.Stderr = stdout, m.log
	child, err := redistest.StartChild(cmd)
	if err != nil {
		return err
	}
	drained := make(chan struct{})
	go func() {
		<-child.Exited()
		_ = stdout.Close()
	}()
	go func() {
		defer close(drained)
		m.journal.follow(output)
		// A panic has an exit status, and our SIGKILL has none.
		if state := cmd.ProcessState; state.Exited() && !m.dismissed.Load() {
			m.journal.violate("client %d ended by itself: %v", m.orders.Client, state)
		}
	}()
	m.Child, m.cmd, m.input, m.drained = child, cmd, input, drained
	return nil
}

func (m *member) crash() {
	m.Kill()
	<-m.drained
}

// retire has the process close its manager and exit.
func (m *member) retire() {
	m.dismissed.Store(true)
	_ = m.input.Close()
	select {
	case <-m.drained:
		if state := m.cmd.ProcessState; !state.Success() {
			m.journal.violate("client %d did not close cleanly: %v", m.orders.Client, state)
		}
	case <-time.After(2 * closeTimeout):
		m.journal.violate("client %d hangs in or after Close", m.orders.Client)
	}
}

func (m *member) close() {
	if m.Child != nil {
		m.crash()
	}
	for _, proxy := range m.proxies {
		proxy.Close()
	}
}
