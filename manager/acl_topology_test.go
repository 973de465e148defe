//go:build topology

package manager_test

import (
	"strings"
	"testing"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestSmallestACLOnSentinelAndCluster(t *testing.T) {
	t.Parallel()
	check := func(t *testing.T, url string, servers []*redistest.Server, extra ...string) {
		for _, server := range servers {
			do(t, server, append(documentedACL(t), extra...)...)
		}
		url = strings.Replace(url, "://", "://locks:PASSWORD@", 1)
		exerciseAt(t, manager.Config{Prefix: "app:", Recheck: never, Replicas: 1}, url)
	}
	t.Run("Sentinel", func(t *testing.T) {
		t.Parallel()
		group := redistest.Must(t, redistest.StartSentinel)
		check(t, group.URL(), group.Servers, "+role", "+wait")
	})
	t.Run("Cluster", func(t *testing.T) {
		t.Parallel()
		cluster := redistest.Must(t, redistest.StartCluster)
		extra := []string{"+cluster|slots", "+asking", "+wait"}
		if sharded(cluster) {
			extra = append(extra, "+cluster|shards", "+spublish", "+ssubscribe")
		}
		check(t, cluster.URL(), cluster.Servers, extra...)
	})
}
