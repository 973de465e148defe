package clock

import "golang.org/x/sys/unix"

// readContinuous reads mach_continuous_time. That is mach_absolute_time, which Go reads, plus
// the time spent asleep. CLOCK_MONOTONIC goes on too, but is slewed, and so would drift from Go's.
func readContinuous(now *unix.Timespec) error {
	return unix.ClockGettime(unix.CLOCK_MONOTONIC_RAW, now)
}
