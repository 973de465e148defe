//go:build unix

package supervisor

import (
	"encoding/gob"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
)

// A relay is the helper that is the command's parent. It starts the command, forwards
// actorlock's signals to the job, and reports how the command ended.
type relay struct {
	tree       tree             // all that is below the relay: the job
	ownSignals <-chan os.Signal // the signals that are sent to the relay itself

	orders   *gob.Decoder // from actorlock
	reports  *os.File     // to actorlock
	warnings *os.File     // from the keeper
}

// serve is the relay's whole life. It makes no report if actorlock closes its pipe before the job has ended.
func (r *relay) serve() {
	runtime.LockOSThread() // the command dies with the thread that started it
	var o order
	if err := r.orders.Decode(&o); err != nil {
		return
	}
	if uptime() >= o.Deadline {
		r.send(report{TooLate: true})
		return
	}
	for len(r.ownSignals) > 0 {
		<-r.ownSignals // the job was not there to get this one, so it is no echo
	}
	interrupts := catch(syscall.SIGINT)
	awaitOrphans := r.tree.trackOrphans()
	commandPID, err := startCommand(o.Command, o.Environment)
	if err != nil {
		r.send(report{Status: exit.StartFailure(err).Status, StartFailure: err.Error()})
		return
	}

	status, finished := r.forwardSignals(commandPID, awaitOrphans)
	if !finished {
		r.tree.kill(nil)
		return
	}
	signal.Stop(interrupts) // which waits for a signal that is on its way
	r.send(report{Status: shellStatus(status), Interrupted: len(interrupts) > 0})
}

func (r *relay) send(result report) {
	_ = gob.NewEncoder(r.reports).Encode(result) // it fails only if actorlock has gone
}

// shellStatus returns the number that a shell gives for a process that has ended so.
func shellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return exit.Signal + int(status.Signal())
	}
	return status.ExitStatus()
}

// forwardSignals gives the job the signals that actorlock gets, and SIGTERM when the grace begins.
// It returns the command's status once the whole job has ended. If actorlock closes its pipe
// before that, finished is false.
func (r *relay) forwardSignals(commandPID int, awaitOrphans func()) (status syscall.WaitStatus, finished bool) {
	fromActorlock := receive(func(s *syscall.Signal) error { return r.orders.Decode(s) })
	warned := receiveBinary[byte](r.warnings)

	commandEnded := make(chan syscall.WaitStatus)
	jobEnded := make(chan struct{}) // closed only after the status has been taken from commandEnded
	go func() {
		commandEnded <- reapUntil(commandPID)
		awaitOrphans()
		close(jobEnded)
	}()

	f := newForwarder(r.tree, commandPID)
	seen := echoes{}
	due := make(chan syscall.Signal) // actorlock's signals, each echoWait after it came
	for {
		select {
		case status = <-commandEnded:
			f.commandEnded(status)

		case <-jobEnded:
			return status, true

		case s := <-r.ownSignals:
			seen.add(s)

		case s, open := <-fromActorlock:
			if !open {
				return 0, false
			}
			time.AfterFunc(echoWait, func() { due <- s })

		case s := <-due:
			groupHadIt := seen.match(s)
			f.forward(&delivery{signal: s, groupHadIt: groupHadIt})

		case _, open := <-warned:
			warned = nil
			if open { // otherwise the keeper has gone, which actorlock deals with
				f.forward(&delivery{signal: syscall.SIGTERM})
			}

		case <-f.nextRound:
			f.round()
		}
	}
}

// echoes has the signals that the relay itself has had, each with the time until which it counts.
//
// A signal that actorlock gets must reach the job once: to many programs a second Ctrl-C means
// "do not clean up". Nothing in a signal says whether it was sent to actorlock alone, or to a
// whole group or service, the job included. But in that case the relay gets a copy too, the echo.
type echoes map[os.Signal]time.Time

const (
	// echoWait is how long one of actorlock's signals waits for its echo. systemd and timeout(1)
	// signal actorlock first, and then the rest.
	echoWait = 100 * time.Millisecond

	// echoLife is how long an echo waits for actorlock's signal.
	echoLife = 2 * time.Second
)

func (e echoes) add(s os.Signal) { e[s] = time.Now().Add(echoLife) }

// match reports whether a signal of actorlock's has an echo. If so, that echo counts for at most
// echoWait more. That covers actorlock's second copy, if it was signaled both alone and with its
// group, and lets a later signal through.
func (e echoes) match(s os.Signal) bool {
	left := time.Until(e[s])
	if left <= 0 {
		return false
	}
	e[s] = time.Now().Add(min(left, echoWait))
	return true
}
