// Package callsite records where a call came from, cheaply enough to do so for every lock.
//
// runtime.Callers takes a tenth of a handoff. The frame pointers give a return
// address in a few instructions, but know nothing of inlining or of the compiler's
// wrappers. So an address is believed only once runtime.Callers has given the same.
package callsite

import (
	"fmt"
	"runtime"
	"sync/atomic"
)

// confirmed has return addresses that runtime.Callers has agreed with. Two that
// share a slot only cost time.
var confirmed [509]atomic.Uintptr

// Record returns where a function was called from: for an up of 1 the one that
// calls Record, and for 2 its caller.
//
//go:noinline
//go:norace
func Record(up int) uintptr {
	// A frame starts with the pointer to its caller's, and its return address.
	type frame struct {
		caller *frame
		pc     uintptr
	}
	f := (*frame)(framePointer())
	for i := 0; i < up && f != nil; i++ {
		f = f.caller
	}
	var guess uintptr
	if f != nil {
		if guess = f.pc; slot(guess).Load() == guess {
			return guess
		}
	}
	var pc [1]uintptr
	runtime.Callers(up+2, pc[:])
	if guess != 0 && pc[0] != guess && runtime.FuncForPC(pc[0]).Name() == "runtime.goexit" {
		pc[0] = guess // the wrapper of a go statement, which has that statement's line
	}
	if pc[0] == guess {
		slot(guess).Store(guess)
	}
	return pc[0]
}

func slot(pc uintptr) *atomic.Uintptr { return &confirmed[pc%uintptr(len(confirmed))] }

// Text returns the file and line of what Record returned.
func Text(site uintptr) string {
	frame, _ := runtime.CallersFrames([]uintptr{site}).Next()
	return fmt.Sprintf("%s:%d", frame.File, frame.Line)
}
