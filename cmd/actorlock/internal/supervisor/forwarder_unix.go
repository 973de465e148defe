//go:build unix

package supervisor

import (
	"os"
	"slices"
	"syscall"
	"time"
)

// A forwarder gives signals to a job, by one rule: a process that lives decides for its children.
// A master may want its workers to finish their tasks, and they would die of its SIGTERM.
//
// So a signal goes to the command alone. Once that has ended, it goes to each process that is
// left without a parent in the job. Otherwise those would keep the job alive, and nothing could
// end them. Nothing tells us of such an orphan, so we look for them in rounds.
//
// Only the relay's main goroutine uses a forwarder.
type forwarder struct {
	tree       tree
	commandPID int // 0 once the command has ended

	// pending has the signals that processes are still to get as they lose their parents.
	pending map[syscall.Signal]*delivery

	// nextRound fires when it is time to call round. It is nil until the command has ended
	// and a signal is pending.
	nextRound <-chan time.Time

	// pause is what nextRound was set to. It grows while the rounds find nobody new.
	pause time.Duration
}

// firstPause is the pause before a round, if something has just happened.
const firstPause = 5 * time.Millisecond

func newForwarder(t tree, commandPID int) *forwarder {
	return &forwarder{tree: t, commandPID: commandPID, pending: map[syscall.Signal]*delivery{}}
}

func (f *forwarder) commandLives() bool { return f.commandPID != 0 }

// forward gives the job a signal that has just come.
func (f *forwarder) forward(d *delivery) {
	d.deliver(f.recipients())
	// While the command lives, even a message stays pending, since the command may die of it.
	forOrphansToo := f.commandLives() || d.asksToEnd()
	if findsOrphans && forOrphansToo {
		f.pending[d.signal] = d
	}
	f.planRound(firstPause)
}

// commandEnded begins the rounds. A signal that is only a message stays pending only if the command died of it.
func (f *forwarder) commandEnded(status syscall.WaitStatus) {
	f.commandPID = 0
	for s, d := range f.pending {
		if !d.asksToEnd() && s != status.Signal() {
			delete(f.pending, s)
		}
	}
	f.planRound(firstPause)
}

// round gives the pending signals to the processes that have lost their parents since the last round.
func (f *forwarder) round() {
	recipients := f.recipients()
	pause := longerPause(f.pause)
	for _, d := range f.pending {
		if foundNew := d.deliver(recipients); foundNew {
			pause = firstPause
		}
	}
	f.planRound(pause)
}

// planRound sets nextRound, if there is a use for one.
func (f *forwarder) planRound(pause time.Duration) {
	if f.commandLives() || len(f.pending) == 0 {
		return
	}
	f.pause = pause
	f.nextRound = time.After(pause)
}

// recipients returns the processes that a signal is for at this moment.
func (f *forwarder) recipients() []process {
	switch {
	case !findsOrphans:
		return f.tree.members() // all at once, since an orphan could not be reached later
	case f.commandLives():
		return []process{{pid: f.commandPID}}
	}
	return f.tree.roots()
}

// A delivery is one signal on its way through the job.
type delivery struct {
	signal     syscall.Signal
	groupHadIt bool   // it was sent to our whole process group, whose members must not get it twice
	reached    pidSet // the recipients of the last call of deliver, which must not either; nil before the first
}

// asksToEnd reports whether the signal is meant for the whole job. The others are messages,
// for whichever process is in charge when they come.
func (d *delivery) asksToEnd() bool { return slices.Contains(endSignals, os.Signal(d.signal)) }

// deliver signals the recipients that have not had the signal, and reports whether there were any.
func (d *delivery) deliver(recipients []process) bool {
	due := slices.DeleteFunc(slices.Clone(recipients), d.hasReached)
	d.reached = pidsOf(recipients)
	signalAll(due, d.signal)
	if d.asksToEnd() {
		signalAll(due, syscall.SIGCONT) // a stopped process would not act on the signal
	}
	return len(due) > 0
}

// hasReached reports whether p has had the signal, from us or with our process group.
func (d *delivery) hasReached(p process) bool {
	if d.reached[p.pid] {
		return true
	}
	return d.groupHadIt && inOurGroup(p.pid)
}
