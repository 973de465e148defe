package supervisor

import (
	"os"
	"os/signal"
)

// Catch leaves alone a signal that is ignored, as under nohup, so that the command inherits that.
func Catch(signals ...os.Signal) chan os.Signal {
	caught := make(chan os.Signal, 64)
	for _, s := range signals {
		if !signal.Ignored(s) {
			signal.Notify(caught, s)
		}
	}
	return caught
}

// IsFirstProcess reports whether we are a container's first process, which cannot die of a signal of its own.
func IsFirstProcess() bool { return os.Getpid() == 1 }
