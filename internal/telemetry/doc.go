// Package telemetry records a manager's waits and holds for OpenTelemetry. It knows
// the manager only as a [Source].
//
// Durations and spans are recorded as they happen, by a [Recorder]. All other metrics
// are read from the Source when the provider collects, so a lock pays nothing for them.
//
//	telemetry.go  the Recorder: start here
//	outcome.go    the ways in which a wait can end
//	kinds.go      the kind of a name, which labels its metrics
//	source.go     what is read from a manager
//	series.go     the metrics that show a Source's counts
//	gauges.go     the metrics that show a Source's holds
//	totals.go     the sums over all managers that share a provider
package telemetry
