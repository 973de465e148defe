//go:build unix && !linux

package supervisor

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// Here a process whose parent has ended goes to init, and can no longer be found.
const findsOrphans = false

func ownBinary() (string, error)           { return os.Executable() }
func showAs(string)                        {}
func newTree() (tree, error)               { return tree{}, nil }
func adoptOrphans() error                  { return nil }
func diesWithParent() *syscall.SysProcAttr { return nil }
func listedChildren(int) []process         { return nil }
func hasVariable(int, string) bool         { return false }
func systemSignals() []os.Signal           { return nil }

func processes(except pidSet) (all []process) {
	ps := exec.Command("/bin/ps", "-A", "-o", "pid=", "-o", "ppid=")
	table, _ := ps.Output() // reapUntil may be first to its status
	for row := range strings.Lines(string(table)) {
		var p process
		if _, err := fmt.Sscan(row, &p.pid, &p.parent); err == nil && p.pid != ps.Process.Pid && !except[p.pid] {
			all = append(all, p)
		}
	}
	return all
}
