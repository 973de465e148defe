//go:build recipes

package monitoring

import (
	"encoding/json"
	"expvar"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestStatsNameTheCallerOverHTTP(t *testing.T) {
	if expvar.Get("actorlock") != nil {
		t.Skip("a name can be published only once, so -count cannot repeat this")
	}
	url := redistest.NewServer(t).URL()
	admin, locks, err := open(url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = locks.Close(t.Context()) })
	server := httptest.NewServer(admin)
	t.Cleanup(server.Close)

	_, _, line, _ := runtime.Caller(0)
	hold, err := locks.Lock(t.Context(), "order:42", manager.WithNote("checkout"))
	require.NoError(t, err)
	defer func() { assert.NoError(t, hold.Unlock()) }()

	response, err := server.Client().Get(server.URL + "/debug/vars")
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	var vars struct{ Actorlock manager.Stats }
	require.NoError(t, json.NewDecoder(response.Body).Decode(&vars))
	require.Len(t, vars.Actorlock.OldestHolds, 1)
	oldest := vars.Actorlock.OldestHolds[0]
	assert.Equal(t, "order:42", oldest.Name)
	assert.Equal(t, "checkout", oldest.Note)
	assert.Contains(t, oldest.Caller, fmt.Sprint("stats_test.go:", line+1))
	assert.Equal(t, "1", scrapedHolds(t, admin))
}

// open is a service's start-up.
func open(url string) (*http.ServeMux, *manager.Manager, error) {
	admin := http.NewServeMux()
	cfg, err := ServeMetrics(admin)
	if err != nil {
		return nil, nil, err
	}
	locks, err := manager.Open(url, cfg)
	if err != nil {
		return nil, nil, err
	}
	ServeStats(admin, locks)
	return admin, locks, nil
}

func scrapedHolds(t *testing.T, admin http.Handler) string {
	for series, value := range scrape(t, admin) {
		if strings.HasPrefix(series, `actorlock_holds{actorlock_kind="order"`) {
			return value
		}
	}
	return ""
}
