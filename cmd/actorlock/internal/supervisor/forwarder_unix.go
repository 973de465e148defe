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
// So a signal goes to the command alone. Once that has ended, it goes to each process that
// is left without a parent in the job. Otherwise those would keep the lock, and nothing could end them.
type forwarder struct {
	tree    tree
	command int // its process id, or 0 once it has ended

	// kept has the signals that processes are still to get as they lose their parents.
	kept map[syscall.Signal]*delivery

	// nextRound yields when it is time to look for such processes, since nothing
	// tells us of an orphan. It is nil while the command lives, or nothing is kept.
	nextRound <-chan time.Time
	pause     time.Duration // before that round; it grows while there is no news
}

// A delivery is one signal on its way through the job.
type delivery struct {
	signal     syscall.Signal
	groupHadIt bool   // it was sent to our whole process group
	reached    pidSet // the addressees of the last round, which must not get it twice
}

const firstPause = 5 * time.Millisecond

// asksToEnd reports whether the signal is for the whole job. The others are messages, for whoever is in charge now.
func (d *delivery) asksToEnd() bool { return slices.Contains(endSignals, os.Signal(d.signal)) }

// pass gives the job a signal that has just come.
func (c *forwarder) pass(s syscall.Signal, groupHadIt bool) {
	d := &delivery{signal: s, groupHadIt: groupHadIt}
	d.deliver(c.addressees())
	if findsOrphans && (c.command != 0 || d.asksToEnd()) {
		c.kept[s] = d
	}
	c.planRound(firstPause)
}

// commandEnded keeps a message only if the command died of it.
func (c *forwarder) commandEnded(status syscall.WaitStatus) {
	c.command = 0
	for s, d := range c.kept {
		if !d.asksToEnd() && s != status.Signal() {
			delete(c.kept, s)
		}
	}
	c.planRound(firstPause)
}

// round gives the kept signals to the processes that have lost their parents since the last.
func (c *forwarder) round() {
	addressees := c.addressees()
	pause := longer(c.pause)
	for _, d := range c.kept {
		if d.deliver(addressees) {
			pause = firstPause
		}
	}
	c.planRound(pause)
}

func (c *forwarder) planRound(pause time.Duration) {
	if c.command == 0 && len(c.kept) > 0 {
		c.pause = pause
		c.nextRound = time.After(pause)
	}
}

func (c *forwarder) addressees() []process {
	switch {
	case !findsOrphans:
		return c.tree.members(pidSet{}) // later would be too late
	case c.command != 0:
		return []process{{pid: c.command}}
	}
	return c.tree.heads()
}

// deliver signals those that have not had it, and reports whether there were any.
func (d *delivery) deliver(addressees []process) bool {
	due := slices.DeleteFunc(slices.Clone(addressees), func(p process) bool {
		return d.reached[p.pid] || d.groupHadIt && inOurGroup(p.pid)
	})
	d.reached = pidsOf(addressees)
	send(due, d.signal)
	if d.asksToEnd() {
		send(due, syscall.SIGCONT) // a stopped process would not act on it
	}
	return len(due) > 0
}
