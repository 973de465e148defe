// Package callsite records where a call came from, cheaply enough to do so for every lock.
//
// Most programs lock through an adapter, whose own line is the same for all their locks.
// So a site has a few frames. They stay addresses until somebody reads them.
package callsite

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
)

// A Site is the return addresses of a call and of its callers, innermost first, and then
// zeros. Four reach past an adapter and two layers of a library. Each one more would slow every handoff.
type Site = [4]uintptr

// Record returns where a function was called from. With an up of 1 that function is the one
// that calls Record, with 2 it is that one's caller, and so on. It allocates nothing.
func Record(up int) (site Site) {
	runtime.Callers(up+2, site[:])
	return site
}

// Text returns the files and lines of a site, as in "/app/locks.go:12 < /app/orders.go:19".
func Text(site Site) string {
	var lines []string
	addresses := slices.DeleteFunc(site[:], func(address uintptr) bool { return address == 0 })
	frames := runtime.CallersFrames(addresses)
	more := len(addresses) > 0
	for more {
		var frame runtime.Frame
		frame, more = frames.Next()
		beginsStack := frame.Function == "runtime.main" || frame.Function == "runtime.goexit"
		if !beginsStack {
			lines = append(lines, fmt.Sprintf("%s:%d", frame.File, frame.Line))
		}
	}
	if len(lines) == 0 {
		return "a go statement" // as in "go m.Lock(...)", which leaves no frame of the caller's
	}
	return strings.Join(lines, " < ")
}
