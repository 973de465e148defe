// Package monitoring is the recipe of docs/monitoring.md: metrics for Prometheus, and Stats on expvar.
package monitoring

import (
	"expvar"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/otlptranslator"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/actorlock/actorlock/manager"
)

// ServeMetrics returns the settings for a manager whose metrics admin serves.
func ServeMetrics(admin *http.ServeMux) (manager.Config, error) {
	registry := prometheus.NewRegistry()
	exporter, err := otelprometheus.New(
		otelprometheus.WithRegisterer(registry),
		// Some versions of the exporter would otherwise keep the dots in the names.
		otelprometheus.WithTranslationStrategy(otlptranslator.UnderscoreEscapingWithSuffixes),
	)
	if err != nil {
		return manager.Config{}, err
	}
	admin.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return manager.Config{
		MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter)),
		MetricLabel:   kindOf,
	}, nil
}

// kindOf returns "order" for "order:42".
func kindOf(name string) string {
	kind, _, _ := strings.Cut(name, ":")
	return kind
}

// ServeStats may be called once in a process, since expvar's names are global.
func ServeStats(admin *http.ServeMux, locks *manager.Manager) {
	expvar.Publish("actorlock", expvar.Func(func() any { return locks.Stats() }))
	admin.Handle("GET /debug/vars", expvar.Handler())
}
