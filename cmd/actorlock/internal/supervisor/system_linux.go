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

// ownBinary is good even once the file has been removed or replaced.
func ownBinary() (string, error) { return "/proc/self/exe", nil }

// showAs sets the name that ps and pkill go by.
func showAs(name string) { _ = os.WriteFile("/proc/self/comm", []byte(name), 0) }

// newTree says what is lacking, if it has to make do with a mark.
func newTree() (tree, error) {
	// The numbers in another namespace's /proc would have us kill the wrong processes.
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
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

func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// aboutProcess returns one of its files in /proc, which is empty if the process has gone or is hidden.
func aboutProcess(pid int, file string) []byte {
	content, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + file)
	return content
}

func processes(except pidSet) (all []process) {
	entries, _ := os.ReadDir("/proc") // newTree has seen that it is there
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || except[pid] {
			continue
		}
		// It reads "pid (name) state parent ...", with anything in the name.
		stat := aboutProcess(pid, "stat")
		afterName := string(stat[bytes.LastIndexByte(stat, ')')+1:])
		p := process{pid: pid}
		var state string
		if _, err := fmt.Sscan(afterName, &state, &p.parent); err == nil {
			all = append(all, p)
		}
	}
	return all
}

// listedChildren also finds a child that is not dumpable, which hidepid leaves out of the table. Its own hidden
// children are listed once we have adopted them. The table is still needed, since not every kernel has these lists.
func listedChildren(parent int) (children []process) {
	threads, _ := os.ReadDir("/proc/" + strconv.Itoa(parent) + "/task") // it may have gone, or be hidden
	for _, thread := range threads {
		list := aboutProcess(parent, "task/"+thread.Name()+"/children")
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
	return slices.Contains(strings.Split(string(aboutProcess(pid, "environ")), "\x00"), entry)
}

// systemSignals returns the signals to pass on that only this system has. Go and the C libraries keep the first real-time ones.
func systemSignals() []os.Signal {
	signals := []os.Signal{syscall.SIGPWR}
	for realTime := syscall.Signal(35); realTime <= 64; realTime++ {
		signals = append(signals, realTime)
	}
	return signals
}
