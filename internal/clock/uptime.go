//go:build linux || darwin

package clock

import (
	"time"

	"golang.org/x/sys/unix"
)

// systemUptime returns nil in a sandbox that refuses the clock.
func systemUptime() func() time.Duration {
	if unix.ClockGettime(continuous, new(unix.Timespec)) != nil {
		return nil
	}
	return func() time.Duration {
		var now unix.Timespec
		_ = unix.ClockGettime(continuous, &now) // it has worked once
		return time.Duration(now.Nano())
	}
}
