//go:build unix

package supervisor

import (
	"io"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"
)

// A tree finds the processes of a job, which are its members: all that are below this process.
//
// Linux lets us adopt orphans, so that nothing can leave the tree. Where that is denied, as under
// qemu-user, an orphan goes to init. The tree is then marked: the command gets a variable in its
// environment, and we know an orphan by its having inherited that. On other systems, an orphan
// cannot be found at all.
type tree struct {
	// mark sets this job's variable apart from other jobs'. It is empty unless the tree is marked.
	mark string
}

func (t tree) isMarked() bool { return t.mark != "" }

// variable returns the entry in a marked job's environment. The mark is in the name and not in
// the value, so that a job inside another job keeps both marks.
func (t tree) variable() string { return "ACTORLOCK_JOB_" + t.mark + "=1" }

// adopts reports whether the job's orphans stay below us.
func (t tree) adopts() bool { return findsOrphans && !t.isMarked() }

// members returns the job's processes.
func (t tree) members() []process { return t.membersExcept(pidSet{}) }

// membersExcept is members, but does not look at the outsiders, nor below them. It adds to
// outsiders every other process that is no member, so that the next call with that set is quick.
func (t tree) membersExcept(outsiders pidSet) (found []process) {
	table := processTable(outsiders)
	children := map[int][]process{}
	for _, p := range table {
		children[p.parent] = append(children[p.parent], p)
	}

	seen := pidSet{os.Getpid(): true} // the table is not read at one instant, so it may have a loop
	add := func(p process) {
		if !seen[p.pid] && !outsiders[p.pid] {
			seen[p.pid] = true
			found = append(found, p)
		}
	}
	addChildren := func(parent int) {
		for _, p := range slices.Concat(children[parent], listedChildren(parent)) {
			add(p)
		}
	}

	// Begin with our own children and whatever has the mark, and go down from each.
	addChildren(os.Getpid())
	for _, p := range table {
		if t.isMarked() && hasVariable(p.pid, t.variable()) {
			add(p)
		}
	}
	for i := 0; i < len(found); i++ { //nolint:intrange // found grows meanwhile
		addChildren(found[i].pid)
	}

	for _, p := range table {
		if !seen[p.pid] {
			outsiders[p.pid] = true
		}
	}
	return found
}

// roots returns the members that have no parent in the job.
func (t tree) roots() []process {
	members := t.members()
	inJob := pidsOf(members)
	return slices.DeleteFunc(members, func(p process) bool { return inJob[p.parent] })
}

// trackOrphans must be called before the command starts. Once the command has ended, the
// function that it returns waits for all that the command has left running.
func (t tree) trackOrphans() (await func()) {
	if t.adopts() {
		return reapAll
	}

	// As flock(1) does, we wait for whatever keeps open a file that the command inherits.
	read, write, err := os.Pipe()
	if err != nil {
		return func() {} // with no file to spare, the command will not start either
	}
	_ = keepOnExec(write)
	return func() {
		_ = write.Close()
		reapAll() // under an emulator, we may have adopted some although actorlock could not
		_, _ = io.Copy(io.Discard, read)
		// Python, Java and most daemons close such a file in their children, but keep the variable.
		if t.isMarked() {
			t.awaitEmpty()
		}
	}
}

// awaitEmpty returns once the tree has no member.
func (t tree) awaitEmpty() {
	pause := time.Millisecond
	for len(t.members()) > 0 {
		time.Sleep(pause)
		pause = longerPause(pause)
	}
}

// longerPause returns the next pause between two looks at the process table.
func longerPause(pause time.Duration) time.Duration { return min(2*pause, time.Second) }

// kill kills all members but the spared and what is below them, and returns once they have gone.
// One look is not enough:
//
//  1. We read the process table, which takes some milliseconds.
//  2. A process that we found starts another, and ends.
//  3. Our signal reaches nobody.
//
// So further looks follow at once, and are quick, since they skip known outsiders.
func (t tree) kill(spared pidSet) {
	const quickLooks = 50

	// Having no child is the proof that all have gone. We cannot wait for that proof if some
	// children are spared, or if members may be elsewhere than below us. Then it must do that
	// a whole series of looks finds nothing.
	mustEndChildless := len(spared) == 0 && !t.isMarked()

	pause := time.Millisecond
	for {
		outsiders := pidSet{} // afresh, since process ids are used again
		maps.Copy(outsiders, spared)
		found := 0
		for range quickLooks {
			childless := reapEnded()
			if childless && !t.isMarked() {
				return
			}
			left := t.membersExcept(outsiders)
			// All are stopped before any is killed. Otherwise the last step of a pipeline could
			// take the death of the first for the end of its input, and act on that.
			signalAll(left, syscall.SIGSTOP)
			signalAll(left, syscall.SIGKILL)
			found += len(left)
		}
		if found == 0 && !mustEndChildless {
			return
		}
		time.Sleep(pause)
		pause = longerPause(pause)
	}
}
