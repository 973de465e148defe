package clock

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// readContinuous reads CLOCK_BOOTTIME. That is CLOCK_MONOTONIC, which Go reads, plus the time spent suspended.
//
// The call never blocks, so it is made raw, out of the scheduler's sight. During unix.ClockGettime
// Go may give the processor away. In a busy process the caller then waits seconds for another, and
// if it was ringing the alarms, every renewal waits with it.
func readContinuous(now *unix.Timespec) error {
	_, _, errno := unix.RawSyscall(unix.SYS_CLOCK_GETTIME, unix.CLOCK_BOOTTIME, uintptr(unsafe.Pointer(now)), 0)
	if errno != 0 {
		return errno
	}
	return nil
}
