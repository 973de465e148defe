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
// zeros. Four reach past an adapter and two layers of a library. Each adds to every handoff.
type Site = [4]uintptr

// Record returns where a function was called from: for an up of 1 the one that
// calls Record, and for 2 its caller. It allocates nothing.
func Record(up int) (site Site) {
	runtime.Callers(up+2, site[:])
	return site
}

// Text returns the files and lines of a site, as in "/app/locks.go:12 < /app/orders.go:19".
func Text(site Site) string {
	var lines []string
	addresses := slices.DeleteFunc(site[:], func(address uintptr) bool { return address == 0 })
	frames := runtime.CallersFrames(addresses)
	for more := len(addresses) > 0; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if frame.Function != "runtime.main" && frame.Function != "runtime.goexit" { // with which stacks begin
			lines = append(lines, fmt.Sprintf("%s:%d", frame.File, frame.Line))
		}
	}
	if len(lines) == 0 {
		return "a go statement" // that calls the lock itself, and so leaves no frame
	}
	return strings.Join(lines, " < ")
}
