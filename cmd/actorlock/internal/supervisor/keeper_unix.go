//go:build unix

package supervisor

import (
	"os"
	"syscall"
	"time"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
	"github.com/actorlock/actorlock/internal/clock"
)

// A keeper is the helper that kills the job at its deadline. It is there for this case:
//
//  1. actorlock is killed or frozen, alone or with its process group.
//  2. Nobody renews actorlock's right to run the job, and that right passes to another host.
//  3. The job, or a part of it that has left the group, is still running.
type keeper struct {
	tree  tree          // all that is below the keeper: the relay and the job
	grace time.Duration // from the deadline to the kill; if it is zero, the job gets no SIGTERM

	deadlines *os.File // from actorlock
	orders    *os.File // only for the relay to inherit; closed once it has
	reports   *os.File // to actorlock, and for the relay to inherit; closed with orders
	warnings  *os.File // to the relay; set by startRelay
}

// keeperOutOfTime is the exit status by which the keeper tells actorlock that the deadline passed.
const keeperOutOfTime = exit.Lost

// serve is the keeper's whole life, and returns its exit status. It leaves nothing running below it.
func (k *keeper) serve() (status int) {
	relayPID, err := k.startRelay()
	if err != nil {
		exit.Complain(err)
		return exit.CannotRun
	}
	defer k.tree.kill(nil)

	// The relay stays behind in the caller's group. We leave the session, and not only the group.
	// Otherwise the kernel would take us for a shell that can resume the group, and would let
	// Ctrl-Z stop it even where there is no such shell.
	_, _ = syscall.Setsid()           // it fails only for the leader of a group
	_, _ = k.reports.Write([]byte{0}) // tells actorlock that we are in place
	_ = k.orders.Close()
	_ = k.reports.Close()

	if outOfTime := k.wait(relayPID); outOfTime {
		return keeperOutOfTime
	}
	return 0
}

// startRelay makes the warnings pipe, and starts the relay.
func (k *keeper) startRelay() (pid int, _ error) {
	warningsRead, warningsWrite, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer func() { _ = warningsRead.Close() }()
	k.warnings = warningsWrite
	return startHelper(relayName, []*os.File{k.orders, k.reports, warningsRead}, k.tree.mark)
}

// wait returns when the relay has ended, actorlock has closed its pipe, or the deadline and
// the grace are over. It reports whether the deadline had passed by then.
func (k *keeper) wait(relayPID int) (outOfTime bool) {
	relayEnded := make(chan struct{})
	go func() {
		reapUntil(relayPID)
		close(relayEnded)
	}()
	deadlines := receiveBinary[time.Duration](k.deadlines)

	var (
		deadline  time.Duration    // the latest that actorlock has sent, on uptime
		wakeUp    <-chan time.Time // when to read the clock; nil before the first deadline, and in the grace
		graceOver <-chan time.Time // nil until the grace begins
	)
	for {
		select {
		case <-relayEnded:
			return outOfTime

		case next, open := <-deadlines:
			if !open {
				return outOfTime
			}
			if !outOfTime {
				deadline = next
				wakeUp = napTowards(deadline)
			}

		case <-wakeUp:
			if uptime() < deadline {
				wakeUp = napTowards(deadline)
				continue
			}
			if k.grace == 0 {
				return true
			}
			outOfTime = true
			wakeUp = nil
			graceOver = time.After(k.grace)
			k.warn()

		case <-graceOver:
			return true
		}
	}
}

// warn has the relay give the job SIGTERM.
func (k *keeper) warn() {
	_, _ = k.warnings.Write([]byte{0})           // if the relay has gone, wait hears of that next
	signalAll(k.tree.members(), syscall.SIGCONT) // the relay may be frozen, and the job with it
}

// napTowards returns a timer that fires at the deadline or sooner. One timer for the whole
// wait would be late by as long as the machine is suspended meanwhile.
func napTowards(deadline time.Duration) <-chan time.Time {
	return time.After(min(deadline-uptime(), clock.Nap))
}
