//go:build !linux

package alarm

import "time"

// An Alarm is as exact as Go's timers are on this system.
type Alarm struct{}

// New returns an alarm, which must be closed.
func New() (*Alarm, error) { return new(Alarm), nil }

// SleepUntil returns at once if t has passed.
func (*Alarm) SleepUntil(t time.Time) { time.Sleep(time.Until(t)) }

// Close frees nothing on this system.
func (*Alarm) Close() error { return nil }
