package redistest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"testing"
)

const envoyVariable = "ACTORLOCK_ENVOY"

const envoyConfig = `
static_resources:
  listeners:
  - address: {socket_address: {address: %s, port_value: %s}}
    filter_chains:
    - filters:
      - name: redis
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.redis_proxy.v3.RedisProxy
          stat_prefix: redis
          settings: {op_timeout: 15s}
          prefix_routes: {catch_all_route: {cluster: shards}}
  clusters:
  - name: shards
    lb_policy: MAGLEV
    load_assignment:
      cluster_name: shards
      endpoints:
      - lb_endpoints:
`

// NewEnvoy starts the Envoy that $ACTORLOCK_ENVOY names in front of n new servers, and returns its
// URL. It skips the test if that variable is not set.
func NewEnvoy(t testing.TB, n int) (url string, shards Group) {
	t.Helper()
	envoy := os.Getenv(envoyVariable)
	if envoy == "" {
		t.Skipf("set %s to the path of an Envoy binary", envoyVariable)
	}
	shards = Must(t, func() (Group, error) { return StartGroup(n) })
	port, err := reservePort()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(port.release)
	config := fmt.Sprintf(envoyConfig, host, port.number)
	for _, s := range shards {
		config += fmt.Sprintf("        - endpoint: {address: {socket_address: {address: %s, port_value: %s}}}\n", host, s.port.number)
	}

	cmd := exec.Command(envoy, "--concurrency", "1", "--log-level", "error", "--disable-hot-restart", "--config-yaml", config)
	cmd.Stderr = t.Output()
	child, err := StartChild(cmd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(child.Kill)
	if err := await("Envoy to listen", func() error {
		conn, err := net.Dial("tcp", port.addr())
		if err != nil {
			return err
		}
		return conn.Close()
	}); err != nil {
		t.Fatal(err)
	}
	return "redis://" + port.addr(), shards
}
