package supervisor

import (
	"os"
	"syscall"
)

var FatalSignals = []os.Signal{syscall.SIGINT, syscall.SIGTERM}

func DieOf(syscall.Signal)       {}
func PassedOn() []os.Signal      { return FatalSignals }
func EndsTheWait(os.Signal) bool { return true }
