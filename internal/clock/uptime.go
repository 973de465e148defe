//go:build linux || darwin

package clock

import (
	"time"

	"golang.org/x/sys/unix"
)

// systemUptime returns a function that reads the continuous clock, or nil in a sandbox that denies it.
func systemUptime() func() time.Duration {
	if readContinuous(new(unix.Timespec)) != nil {
		return nil
	}
	return func() time.Duration {
		var now unix.Timespec
		_ = readContinuous(&now) // it has worked once
		return time.Duration(now.Nano())
	}
}
