//go:build !linux && !darwin

package clock

import "time"

// systemUptime returns nil, so that only Go's clock is used. On Windows that goes on during a suspend.
func systemUptime() func() time.Duration { return nil }
