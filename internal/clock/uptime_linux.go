package clock

import "golang.org/x/sys/unix"

// continuous is CLOCK_MONOTONIC, which Go reads, plus the time spent suspended.
const continuous = unix.CLOCK_BOOTTIME
