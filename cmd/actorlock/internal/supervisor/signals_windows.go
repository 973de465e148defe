package supervisor

import (
	"os"
	"syscall"
)

// fatalSignals are what Go makes of the console's events.
var fatalSignals = []os.Signal{syscall.SIGINT, syscall.SIGTERM}

func forwardedSignals() []os.Signal { return fatalSignals }

// EndsByDefault reports true, since each signal that we catch on Windows ends a program.
func EndsByDefault(os.Signal) bool { return true }

// DieOf returns at once, since a process cannot die of a signal on Windows.
func DieOf(syscall.Signal) {}
