//go:build unix

package supervisor

import (
	"io"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A tree is the processes of a job, as seen from this one: all that are below it.
//
// Linux lets us adopt orphans, so that nothing can leave. Where that is refused, as under
// qemu-user, an orphan goes to init. We then know it by a variable that it has inherited.
type tree struct {
	// mark sets this job's variable apart from other jobs'. It is empty if there is none.
	mark string
}

// variable is the entry in a marked job's environment. The mark is in its name, so that a nested run keeps both.
func (t tree) variable() string { return "ACTORLOCK_JOB_" + t.mark + "=1" }

// adopts reports whether the job's orphans stay below us.
func (t tree) adopts() bool { return findsOrphans && t.mark == "" }

// members does not look at outsiders, nor below them, and adds to them all others that it meets.
func (t tree) members(outsiders pidSet) (found []process) {
	table := processes(outsiders)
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
	addChildren(os.Getpid())
	for _, p := range table {
		if t.mark != "" && hasVariable(p.pid, t.variable()) {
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

// heads returns the members that have no parent in the job.
func (t tree) heads() []process {
	members := t.members(pidSet{})
	inJob := pidsOf(members)
	return slices.DeleteFunc(members, func(p process) bool { return inJob[p.parent] })
}

// tether is called before the command starts. It returns a way to wait for what the command leaves running.
func (t tree) tether() (await func()) {
	const nobody = 0
	if t.adopts() {
		return func() { reapUntil(nobody) }
	}

	// As with flock(1), we wait for whatever keeps open a file that the command inherits.
	read, write, err := os.Pipe()
	if err != nil {
		return func() {} // with no file to spare, the command will not start either
	}
	_, _ = unix.FcntlInt(write.Fd(), unix.F_SETFD, 0)
	return func() {
		_ = write.Close()
		reapUntil(nobody) // under an emulator, we may have adopted some although actorlock could not
		_, _ = io.Copy(io.Discard, read)
		// Python, Java and most daemons close such a file in their children, but keep the variable.
		for pause := time.Millisecond; t.mark != "" && len(t.members(pidSet{})) > 0; pause = longer(pause) {
			time.Sleep(pause)
		}
	}
}

// longer returns the pause before the next look at the process table.
func longer(pause time.Duration) time.Duration { return min(2*pause, time.Second) }

// kill returns once all but the spared have gone. One look is not enough:
//
//  1. We read the process table, which takes some milliseconds.
//  2. A process that we found starts another, and ends.
//  3. Our signal reaches nobody.
//
// So further looks follow at once, and are quick, since they skip known outsiders.
func (t tree) kill(spared pidSet) {
	const quickLooks = 50
	// Having no child is the proof that all have gone, unless some are spared or are not below us.
	// Then a whole round of looks must find nothing.
	endsChildless := len(spared) == 0 && t.mark == ""
	for pause := time.Millisecond; ; pause = longer(pause) {
		outsiders := pidSet{} // afresh, since ids are used again
		maps.Copy(outsiders, spared)
		found := 0
		for range quickLooks {
			if reapEnded() && t.mark == "" {
				return
			}
			left := t.members(outsiders)
			// Stopped first, the end of a pipeline cannot take the death of its start for the end of its input.
			send(left, syscall.SIGSTOP, syscall.SIGKILL)
			found += len(left)
		}
		if found == 0 && !endsChildless {
			return
		}
		time.Sleep(pause)
	}
}
