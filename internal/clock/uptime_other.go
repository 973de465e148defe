//go:build !linux && !darwin

package clock

import "time"

// systemUptime leaves it to Go's clock here. On Windows that goes on during a suspend.
func systemUptime() func() time.Duration { return nil }
