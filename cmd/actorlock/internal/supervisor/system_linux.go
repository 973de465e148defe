package supervisor

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
)

// findsOrphans says whether a process of the job can be found once its parent has ended.
const findsOrphans = true

// ownBinary returns a path to this program, which works even once its file has been removed or replaced.
func ownBinary() (string, error) { return "/proc/self/exe", nil }

// setProcessName sets the name that ps and pkill go by.
func setProcessName(name string) { _ = os.WriteFile("/proc/self/comm", []byte(name), 0) }

// newTree has this process adopt orphans. If it may not, newTree warns the user, and returns a marked tree.
func newTree() (tree, error) {
	// The numbers in another namespace's /proc would have us kill the wrong processes.
	self, _ := os.Readlink("/proc/self")
	if self != strconv.Itoa(os.Getpid()) {
		return tree{}, errors.New("run needs /proc, mounted for its own PID namespace")
	}
	if err := adoptOrphans(); err != nil {
		exit.Complain(fmt.Errorf("this system lacks PR_SET_CHILD_SUBREAPER (%w), so a process that outlives "+
			"its parent and replaces its environment cannot be stopped if the lock is lost", err))
		return tree{mark: rand.Text()}, nil
	}
	return tree{}, nil
}

// adoptOrphans keeps all that we start below us, whatever group or session it moves to.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// diesWithParent returns attributes that have the kernel kill a child when the thread that started it ends.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// readProcFile returns one of a process's files in /proc. It is empty if the process has gone or is hidden.
func readProcFile(pid int, file string) []byte {
	content, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + file)
	return content
}

// processTable returns all processes that we can see, except those in the set.
func processTable(except pidSet) (table []process) {
	entries, _ := os.ReadDir("/proc") // newTree has seen that it is there
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || except[pid] {
			continue
		}
		// The file reads "pid (name) state parent ...", and the name may have any character.
		stat := readProcFile(pid, "stat")
		afterName := string(stat[bytes.LastIndexByte(stat, ')')+1:])
		var state string
		var parent int
		if _, err := fmt.Sscan(afterName, &state, &parent); err == nil {
			table = append(table, process{pid: pid, parent: parent})
		}
	}
	return table
}

// listedChildren returns a process's children from the kernel's own lists of them.
//
// These also have a child that is not dumpable, which hidepid leaves out of the process table.
// That child's own hidden children are listed once we have adopted them. The table is still
// needed, since not every kernel has these lists.
func listedChildren(parent int) (children []process) {
	threads, _ := os.ReadDir("/proc/" + strconv.Itoa(parent) + "/task") // it may have gone, or be hidden
	for _, thread := range threads {
		list := readProcFile(parent, "task/"+thread.Name()+"/children")
		for field := range strings.FieldsSeq(string(list)) {
			if pid, err := strconv.Atoi(field); err == nil {
				children = append(children, process{pid: pid, parent: parent})
			}
		}
	}
	return children
}

// hasVariable reports whether the process was started with that entry in its environment.
func hasVariable(pid int, entry string) bool {
	environment := strings.Split(string(readProcFile(pid, "environ")), "\x00")
	return slices.Contains(environment, entry)
}

// systemSignals returns the signals to forward that only this system has.
func systemSignals() []os.Signal {
	const (
		firstRealTime = syscall.Signal(35) // Go and the C libraries keep those before it for themselves
		lastRealTime  = syscall.Signal(64)
	)
	signals := []os.Signal{syscall.SIGPWR}
	for s := firstRealTime; s <= lastRealTime; s++ {
		signals = append(signals, s)
	}
	return signals
}
