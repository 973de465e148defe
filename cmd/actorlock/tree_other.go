//go:build unix && !linux

package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Here a process whose parent has ended goes to init, and can no longer be found.

func ownBinary() (string, error)           { return os.Executable() }
func showAs(string)                        {}
func adoptOrphans() error                  { return nil }
func diesWithParent() *syscall.SysProcAttr { return nil }

// tether returns a way to wait for what the command leaves running. As with
// flock(1), that is whatever keeps open a file that the command inherits.
func tether() (await func()) {
	read, write, err := os.Pipe()
	if err != nil {
		return func() {} // with no file to spare, the command will not start either
	}
	_, _ = unix.FcntlInt(write.Fd(), unix.F_SETFD, 0)
	return func() {
		_ = write.Close()
		_, _ = io.Copy(io.Discard, read)
	}
}

func processes(except pidSet) (all []process) {
	ps := exec.Command("/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=")
	table, _ := ps.Output() // reapUntil may be first to its status
	for row := range strings.Lines(string(table)) {
		var p process
		if _, err := fmt.Sscan(row, &p.pid, &p.parent, &p.group); err == nil && p.pid != ps.Process.Pid && !except[p.pid] {
			all = append(all, p)
		}
	}
	return all
}
