package manager_test

import (
	"net"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestAnAddressMovesToThePromotedReplica(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, connect := range map[string]func(*testing.T, manager.Config, string) *manager.Manager{
		"Open": func(t *testing.T, cfg manager.Config, url string) *manager.Manager { return open(t, cfg, url) },
		"New": func(t *testing.T, cfg manager.Config, url string) *manager.Manager {
			carry := cfg.ClientOption
			cfg.ClientOption = func(opt *rueidis.ClientOption) {
				carry(opt)
				opt.PipelineMultiplex, opt.ConnLifetime = -1, 4*time.Second
			}
			return lend(t, cfg, url)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			old, promoted, _ := replicated(t)
			var network redistest.Network
			cfg := manager.Config{Recheck: 200 * time.Millisecond, ClientOption: network.Carry}
			a, b := connect(t, cfg, old.URL()), connect(t, cfg, old.URL())
			h := lock(t, a, "job")
			waiter := queueUp(t, b, "job")
			awaitChannels(t, old, 1)
			eventually(t, "the replica has the lock", func() bool { return number(t, promoted, "EXISTS", "job") == 1 })

			do(t, promoted, "REPLICAOF", "NO", "ONE")
			host, port, err := net.SplitHostPort(promoted.Addr())
			require.NoError(t, err)
			do(t, old, "REPLICAOF", host, port)
			network.Move(old.Addr(), promoted.Addr())

			eventually(t, "it is extended", func() bool { return h.Extend(t.Context(), never) == nil })
			require.Greater(t, number(t, promoted, "PTTL", "job"), 60_000)
			awaitChannels(t, promoted, 1)
			awaitChannels(t, old, 0)
			require.NoError(t, h.Unlock())
			granted(t, waiter)
		})
	}
}

func TestForgottenConnectionsDoNotFailATry(t *testing.T) {
	t.Parallel()
	server, _, _ := replicated(t)
	for replicas := range 2 {
		var network redistest.Network
		// It already listens for notices, or that dial could be the one that is forgotten half way.
		m := reachable(t, warm(t, open(t, manager.Config{Replicas: replicas, ClientOption: network.Carry}, server.URL())))
		network.Forget()
		requireFree(t, m, "job")
	}
}

func TestARedialGetsTheTimeThatTheFirstDialGot(t *testing.T) {
	slow(t)
	t.Parallel()
	server, _, _ := replicated(t)
	for replicas := range 2 {
		t.Run("Replicas "+strconv.Itoa(replicas), func(t *testing.T) {
			t.Parallel()
			var network redistest.Network
			network.SetDialTime(700 * time.Millisecond)
			proxy := redistest.NewProxy(t, server.Addr())
			cfg := manager.Config{Timeout: 500 * time.Millisecond, Replicas: replicas, Prefix: t.Name(), ClientOption: network.Carry}
			m := open(t, cfg, proxy.URL()+"?dial_timeout=5s&write_timeout=5s")
			lock(t, m, "before")
			proxy.Cut()
			time.Sleep(50 * time.Millisecond) // so that it is the next call that dials
			require.NoError(t, lock(t, m, "after").Unlock())
		})
	}
}

func TestASickServerIsDialledAtAPace(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, harm := range map[string]func(*testing.T, *redistest.Server) (heal func()){
		"down": func(t *testing.T, s *redistest.Server) func() {
			s.Kill()
			return func() { require.NoError(t, s.Restart()) }
		},
		"full":           lockOut("CONFIG", "SET", "maxclients", "1"),
		"wrong password": lockOut("ACL", "SETUSER", "default", ">rotated"),
	} {
		for replicas := range 2 {
			t.Run(name+"/Replicas "+strconv.Itoa(replicas), func(t *testing.T) {
				t.Parallel()
				server, _, _ := replicated(t)
				var network redistest.Network
				m := open(t, manager.Config{Replicas: replicas, ClientOption: network.Carry}, "redis://default:old@"+server.Addr())
				lock(t, open(t, manager.Config{}, server.URL()), "taken", manager.WithFixedLease(never))
				queueUp(t, m, "taken")
				awaitChannels(t, server, 1)
				heal := harm(t, server)
				pester(t, m)
				requirePaced(t, &network, server.Addr())
				heal()
				eventually(t, "it is back", func() bool { return m.Ping(t.Context()) == nil })
			})
		}
	}
}

func TestAnAddressThatStaysAReplicaIsDialledAtAPace(t *testing.T) {
	slow(t)
	t.Parallel()
	server := redistest.NewServer(t)
	var network redistest.Network
	m := warm(t, open(t, manager.Config{ClientOption: network.Carry}, server.URL()))
	refuse(t, server, "READONLY")
	pester(t, m)
	requirePaced(t, &network, server.Addr())
}

// lockOut returns a harm that runs a command, and then closes every other connection.
func lockOut(command ...string) func(*testing.T, *redistest.Server) func() {
	return func(t *testing.T, s *redistest.Server) func() {
		admin, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{s.Addr()}, ForceSingleClient: true, PipelineMultiplex: -1})
		require.NoError(t, err)
		t.Cleanup(admin.Close)
		order := func(words ...string) {
			require.NoError(t, admin.Do(t.Context(), admin.B().Arbitrary(words...).Build()).Error())
		}
		order(command...)
		order("CLIENT", "KILL", "TYPE", "normal")
		order("CLIENT", "KILL", "TYPE", "pubsub")
		return func() {
			order("CONFIG", "SET", "maxclients", "100")
			order("ACL", "SETUSER", "default", "nopass")
		}
	}
}

func TestCredentialsRotate(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	var password atomic.Value
	rotate := func(to string) {
		do(t, server, "ACL", "SETUSER", "locks", "on", "resetpass", ">"+to, "~*", "&*", "+@all")
		password.Store(to)
		do(t, server, "CLIENT", "KILL", "USER", "locks")
	}
	cfg := manager.Config{Recheck: never, ClientOption: func(opt *rueidis.ClientOption) {
		opt.AuthCredentialsFn = func(rueidis.AuthCredentialsContext) (rueidis.AuthCredentials, error) {
			return rueidis.AuthCredentials{Username: "locks", Password: password.Load().(string)}, nil
		}
	}}
	rotate("first")
	a, b := open(t, cfg, server.URL()), open(t, cfg, server.URL())
	h := lock(t, a, "job")
	waiter := queueUp(t, b, "job")
	rotate("second")
	require.NoError(t, h.Extend(t.Context(), never))
	require.NoError(t, h.Unlock())
	granted(t, waiter)
}
