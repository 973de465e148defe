package telemetry

import (
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// A series is a metric that is read from Counts whenever metrics are collected.
type series struct {
	name        string
	description string
	unit        string             // a unit in braces is a number of things, and exporters do not add it to the name
	shape       shape              // decides the instrument, and whether a closed manager still counts
	grantSource string             // the value of the attribute actorlock.source; empty if it has none
	read        func(Counts) int64 // picks the value of the series
}

// A shape is how the value of a series moves.
type shape uint8

const (
	count    shape = iota // it only rises, and outlasts its manager
	level                 // it rises and falls, and is 0 for a closed manager
	duration              // it is a count of nanoseconds, which is shown in seconds
)

// Two series share the metric of grants, and differ in an attribute.
const (
	grantsName        = "actorlock.grants"
	grantsDescription = "Locks granted, by source."
)

// allSeries has every metric that is read from Counts.
var allSeries = [...]series{
	{
		name: "actorlock.redis.calls", unit: "{call}", shape: count,
		description: "Calls to take, renew or release a lock.",
		read:        func(c Counts) int64 { return c.RedisCalls },
	},
	{
		name: "actorlock.redis.queries", unit: "{call}", shape: count,
		description: "Other calls, such as reads of a lock.",
		read:        func(c Counts) int64 { return c.RedisQueries },
	},
	{
		name: grantsName, unit: "{grant}", shape: count, grantSource: "redis",
		description: grantsDescription,
		read:        func(c Counts) int64 { return c.RedisGrants },
	},
	{
		name: grantsName, unit: "{grant}", shape: count, grantSource: "local",
		description: grantsDescription,
		read:        func(c Counts) int64 { return c.LocalHandoffs },
	},
	{
		name: "actorlock.renewals.failed", unit: "{renewal}", shape: count,
		description: "Attempts to renew a lock that failed.",
		read:        func(c Counts) int64 { return c.FailedRenewals },
	},
	{
		name: "actorlock.lost", unit: "{hold}", shape: count,
		description: "Holds that ended before their Unlock.",
		read:        func(c Counts) int64 { return c.Lost },
	},
	{
		name: "actorlock.actors", unit: "{actor}", shape: level,
		description: "Lock names in use.",
		read:        func(c Counts) int64 { return int64(c.Actors) },
	},
	{
		name: "actorlock.waiters", unit: "{caller}", shape: level,
		description: "Callers that wait for a lock.",
		read:        func(c Counts) int64 { return int64(c.Waiters) },
	},
	{
		name: "actorlock.subscriptions", unit: "{subscription}", shape: level,
		description: "Channels that are listened to.",
		read:        func(c Counts) int64 { return int64(c.Subscriptions) },
	},
	{
		name: "actorlock.redis.unsent", unit: "{call}", shape: level,
		description: "Calls that wait to be sent.",
		read:        func(c Counts) int64 { return int64(c.UnsentCalls) },
	},
	{
		name: "actorlock.redis.send_wait", unit: "s", shape: duration,
		description: "Time that calls have waited to be sent.",
		read:        func(c Counts) int64 { return int64(c.SendWait) },
	},
}

// seriesValues has a value for each of allSeries, in the same order.
type seriesValues [len(allSeries)]int64

// A reportFunc reports a value of one series on its instrument.
type reportFunc func(o metric.Observer, value int64)

// instrument makes the instrument of the series, and returns it with the function that reports on it.
func (s series) instrument(meter metric.Meter) (metric.Observable, reportFunc, error) {
	description := metric.WithDescription(s.description)
	unit := metric.WithUnit(s.unit)
	if s.shape == duration {
		seconds, err := meter.Float64ObservableCounter(s.name, description, unit)
		report := func(o metric.Observer, value int64) { o.ObserveFloat64(seconds, time.Duration(value).Seconds()) }
		return seconds, report, err
	}

	var instrument metric.Int64Observable
	var err error
	if s.shape == count {
		instrument, err = meter.Int64ObservableCounter(s.name, description, unit)
	} else {
		instrument, err = meter.Int64ObservableUpDownCounter(s.name, description, unit)
	}
	var labels []metric.ObserveOption
	if s.grantSource != "" {
		labels = append(labels, metric.WithAttributes(attribute.String("actorlock.source", s.grantSource)))
	}
	report := func(o metric.Observer, value int64) { o.ObserveInt64(instrument, value, labels...) }
	return instrument, report, err
}
