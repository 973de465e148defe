//go:build topology

package link

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

func TestAClusterBehindARouterThatPicksNodesByName(t *testing.T) {
	t.Parallel()
	if redistest.NewServer(t).Do("CONFIG", "SET", "cluster-announce-hostname", "node.test").Error() != nil {
		t.Skip("nodes announce names since Redis 7")
	}
	cluster := redistest.Must(t, redistest.StartCluster)
	routes := map[string]string{"seed.test": cluster.Servers[0].Addr()}
	for i, server := range cluster.Servers {
		routes[fmt.Sprintf("node%d.test", i)] = server.Addr()
	}
	authority := redistest.NewAuthority(t)
	router := redistest.NewRouter(t, routes, authority.Issue(t, "seed.test"))
	for i, server := range cluster.Servers {
		require.NoError(t, server.Do("CONFIG", "SET", "cluster-announce-hostname", fmt.Sprintf("node%d.test", i),
			"cluster-announce-port", router.Port(), "cluster-preferred-endpoint-type", "hostname").Error())
	}
	for _, server := range cluster.Servers {
		require.Eventually(t, func() bool {
			nodes, _ := server.Do("CLUSTER", "NODES").ToString()
			return strings.Count(nodes, ":"+router.Port()+"@") == len(cluster.Servers) && strings.Count(nodes, ".test") == len(cluster.Servers)
		}, 15*time.Second, 50*time.Millisecond, "every node hears of the others' names")
	}

	l := open(t, "rediss://seed.test:"+router.Port(), Config{ClientOption: trusting(authority)})
	calls := sets("", 12)
	requireAnswered(t, calls, runAll(patient(t), l, calls))
	require.Subset(t, router.Asked(), []string{"node0.test", "node1.test", "node2.test"})
}

func TestASentinelThatAnotherNamesMayHaveTheURLsCertificate(t *testing.T) {
	t.Parallel()
	group := redistest.Must(t, redistest.StartSentinel)
	authority := redistest.NewAuthority(t)
	certificate := authority.Issue(t, "localhost")
	fronts := map[string]*redistest.Router{} // by the port of the server behind
	for _, server := range append(group.Sentinels, group.Servers...) {
		_, port, _ := net.SplitHostPort(server.Addr())
		fronts[port] = redistest.NewRouter(t, map[string]string{"": server.Addr()}, certificate)
	}

	var reached sync.Map // the addresses whose certificate was accepted
	given := strings.Replace(group.Sentinels[0].Addr(), "127.0.0.1", "localhost", 1)
	l := open(t, "rediss://"+given+"?master_set=redistest", Config{ClientOption: func(opt *rueidis.ClientOption) {
		trusting(authority)(opt)
		opt.DialCtxFn = func(ctx context.Context, addr string, d *net.Dialer, config *tls.Config) (net.Conn, error) {
			host, port, _ := net.SplitHostPort(addr)
			conn, err := (&tls.Dialer{NetDialer: d, Config: config}).DialContext(ctx, "tcp", net.JoinHostPort(host, fronts[port].Port()))
			if err == nil {
				reached.Store(addr, true)
			}
			return conn, err
		}
	}})
	require.NoError(t, ping(patient(t), l, "key"))
	for _, other := range group.Sentinels[1:] {
		require.Eventually(t, func() bool {
			_, ok := reached.Load(other.Addr())
			return ok
		}, 15*time.Second, 10*time.Millisecond)
	}
}
