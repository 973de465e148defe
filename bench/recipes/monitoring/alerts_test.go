//go:build recipes

package monitoring

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

// minutes is how long a service is watched. It is scraped once in each.
const minutes = 10

// A service runs on synctest's clock, so that the rules see real scrapes of a long incident.
type service struct {
	*testing.T
	redis   *managertest.Server
	locks   *manager.Manager
	ctx     context.Context // ends after the last scrape
	workers sync.WaitGroup
}

// work takes the lock for that long, over and over.
func (s *service) work(name string, d time.Duration) {
	s.workers.Go(func() {
		for s.ctx.Err() == nil {
			_ = s.locks.Do(s.ctx, name, func(ctx context.Context) error { // the metrics show what fails
				select {
				case <-time.After(d):
				case <-ctx.Done():
				}
				return nil
			})
		}
	})
}

// campaign is a candidate whose waits keep running out.
func (s *service) campaign() {
	s.workers.Go(func() {
		for s.ctx.Err() == nil {
			_, err := s.locks.Lock(s.ctx, "leader", manager.WithWait(20*time.Second))
			assert.Error(s, err)
		}
	})
}

// keep takes a lock, and unlocks it only after the last scrape.
func (s *service) keep(name string) {
	hold, err := s.locks.Lock(s.ctx, name)
	require.NoError(s, err)
	s.Cleanup(func() { _ = hold.Unlock() })
}

// A history has the value of each series at each minute.
type history map[string]*[minutes]string

// watch runs a healthy service with a leader, in which trouble begins after the first scrape.
func watch(t *testing.T, trouble func(*service)) history {
	scraped := history{}
	synctest.Test(t, func(t *testing.T) {
		admin := http.NewServeMux()
		cfg, err := ServeMetrics(admin)
		require.NoError(t, err)
		cfg.Logger = slog.New(slog.DiscardHandler)
		ctx, stop := context.WithCancel(t.Context())
		s := &service{T: t, redis: managertest.NewServer(t), ctx: ctx}
		s.locks = s.redis.Manager(cfg)
		defer s.workers.Wait()
		defer stop()

		s.keep("leader")
		s.campaign()
		s.work("order:1", 20*time.Second)
		for minute := range minutes {
			time.Sleep(time.Minute)
			for series, value := range scrape(t, admin) {
				if scraped[series] == nil {
					scraped[series] = new([minutes]string)
				}
				scraped[series][minute] = value
			}
			if minute == 0 {
				trouble(s)
			}
		}
	})
	return scraped
}

// scrape asks as Prometheus 3 does, which would take names with dots. It adds the labels of the target.
func scrape(t *testing.T, admin http.Handler) map[string]string {
	request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
	request.Header.Set("Accept", "text/plain;version=0.0.4;escaping=allow-utf-8")
	response := httptest.NewRecorder()
	admin.ServeHTTP(response, request)
	require.Equal(t, http.StatusOK, response.Code, response.Body)

	values := map[string]string{}
	for line := range strings.Lines(response.Body.String()) {
		if series, value, found := strings.Cut(line, "} "); found && !strings.HasPrefix(line, "#") {
			values[series+`,job="shop",instance="web-1"}`] = strings.TrimSpace(value)
		}
	}
	require.NotEmpty(t, values)
	return values
}

// promtoolTest returns a file for promtool, which expects just these alerts to fire at the last scrape.
func promtoolTest(t *testing.T, scraped history, firing []string) string {
	var inputs, samples []string
	for series, values := range scraped {
		var text strings.Builder
		for _, value := range values {
			if value == "" {
				value = "_" // the series had not appeared yet
			}
			text.WriteString(value + " ")
		}
		inputs = append(inputs, fmt.Sprintf("{series: %s, values: %s}", quoted(t, series), quoted(t, strings.TrimSpace(text.String()))))
	}
	for _, labels := range firing {
		samples = append(samples, fmt.Sprintf("{labels: %s, value: 1}", quoted(t, labels)))
	}
	rules, err := filepath.Abs("alerts.yml")
	require.NoError(t, err)
	return fmt.Sprintf(`
rule_files: [%s]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series: [%s]
    promql_expr_test:
      - expr: count by (alertname, actorlock_kind) (ALERTS{alertstate="firing"})
        eval_time: %dm
        exp_samples: [%s]
`, quoted(t, rules), strings.Join(inputs, ", "), minutes-1, strings.Join(samples, ", "))
}

// quoted returns a string of JSON, which is one of YAML too.
func quoted(t *testing.T, text string) []byte {
	literal, err := json.Marshal(text)
	require.NoError(t, err)
	return literal
}

func TestAlerts(t *testing.T) {
	for name, story := range map[string]struct {
		trouble func(*service)
		firing  []string
	}{
		"none for a healthy service": {func(*service) {}, nil},
		"a lost lock": {
			func(s *service) {
				s.keep("order:2")
				s.redis.Lose("order:2")
			},
			[]string{`{alertname="LockLost"}`},
		},
		"a stuck lock": {
			func(s *service) { s.keep("invoice:7") },
			[]string{`{alertname="LockStuck", actorlock_kind="invoice"}`},
		},
		"a slow wait": {
			func(s *service) { s.work("order:1", 20*time.Second) },
			[]string{`{alertname="LockWaitSlow", actorlock_kind="order"}`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file := filepath.Join(t.TempDir(), "test.yml")
			require.NoError(t, os.WriteFile(file, []byte(promtoolTest(t, watch(t, story.trouble), story.firing)), 0o600))
			output, err := exec.Command("promtool", "test", "rules", file).CombinedOutput()
			require.NoError(t, err, "%s", output)
		})
	}
}
