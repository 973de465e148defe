//go:build unix && !linux

package supervisor

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// findsOrphans is false, since a process whose parent has ended goes to init, and can no longer be found.
const findsOrphans = false

// system_linux.go says what these are for. Most have nothing to do here.

func ownBinary() (string, error)           { return os.Executable() }
func setProcessName(string)                {}
func newTree() (tree, error)               { return tree{}, nil }
func adoptOrphans() error                  { return nil }
func diesWithParent() *syscall.SysProcAttr { return nil }
func listedChildren(int) []process         { return nil }
func hasVariable(int, string) bool         { return false }
func systemSignals() []os.Signal           { return nil }

// processTable returns the processes that ps shows, except ps itself and those in the set.
func processTable(except pidSet) (table []process) {
	ps := exec.Command("/bin/ps", "-A", "-o", "pid=", "-o", "ppid=")
	output, _ := ps.Output() // it fails if reapUntil is first to take the status of ps, but the output is good
	for row := range strings.Lines(string(output)) {
		var p process
		if _, err := fmt.Sscan(row, &p.pid, &p.parent); err != nil {
			continue
		}
		if p.pid != ps.Process.Pid && !except[p.pid] {
			table = append(table, p)
		}
	}
	return table
}
