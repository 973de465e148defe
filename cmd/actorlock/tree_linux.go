package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// ownBinary is good even once the file has been removed or replaced.
func ownBinary() (string, error) { return "/proc/self/exe", nil }

// showAs sets the name that ps and pkill go by.
func showAs(name string) { _ = os.WriteFile("/proc/self/comm", []byte(name), 0) }

// adoptOrphans keeps all that we start below us, whatever group or session it moves to.
func adoptOrphans() error {
	// The numbers in another namespace's /proc would have us kill the wrong processes.
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return errors.New("run needs /proc, mounted for its own PID namespace")
	}
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

// tether returns a way to wait for what the command leaves running, which we adopt.
func tether() (await func()) {
	const nobody = 0
	return func() { reapUntil(nobody) }
}

func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

func processes(except pidSet) (all []process) {
	entries, _ := os.ReadDir("/proc") // adoptOrphans has seen that it is there
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || except[pid] {
			continue
		}
		// It reads "pid (name) state parent group ...", with anything in the name. It is empty if the process has gone.
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		p, state := process{pid: pid}, ""
		if _, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &p.parent, &p.group); err == nil {
			all = append(all, p)
		}
	}
	return all
}
