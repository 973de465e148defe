package supervisor

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
)

// CatchSignals begins to catch the signals that are meant for the job. The channel is for Job.Run.
func CatchSignals() <-chan os.Signal { return catch(forwardedSignals()...) }

// catch returns a channel that gets the signals. It leaves alone one that is ignored, as
// SIGHUP is under nohup, so that the command inherits that.
func catch(signals ...os.Signal) chan os.Signal {
	caught := make(chan os.Signal, 64)
	for _, s := range signals {
		if !signal.Ignored(s) {
			signal.Notify(caught, s)
		}
	}
	return caught
}

// A SignalRecord remembers which signals this process has had, of those that it can die of.
type SignalRecord struct {
	// caught has a channel for each of fatalSignals, which nobody reads until the job has ended.
	// If they shared one, weeks of one signal could fill it, and another would be dropped.
	caught []chan os.Signal
}

// RecordSignals begins a record. It takes no signal away from the channel of CatchSignals.
func RecordSignals() SignalRecord {
	var record SignalRecord
	for _, s := range fatalSignals {
		record.caught = append(record.caught, catch(s))
	}
	return record
}

// FatalSignal returns the signal that we caught and that ended the job, if there is one.
// A shell leaves its loop, and systemd calls a stop clean, only if we die of that signal too.
// Call it once, since it may end the record.
func (r SignalRecord) FatalSignal(outcome Outcome) (_ syscall.Signal, found bool) {
	if isFirstProcess() {
		return 0, false // we cannot die of it, and the job's own status says more than its number would
	}
	if outcome.Interrupted {
		return syscall.SIGINT, true
	}
	for _, caught := range r.caught {
		signal.Stop(caught) // which waits for a signal that is on its way
		if len(caught) == 0 {
			continue
		}
		s := (<-caught).(syscall.Signal)
		if outcome.Status == exit.Signal+int(s) {
			return s, true
		}
	}
	return 0, false
}

// isFirstProcess reports whether we are a container's first process, which cannot die of a
// signal that it sends itself.
func isFirstProcess() bool { return os.Getpid() == 1 }
