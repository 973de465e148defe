//go:build unix

package supervisor

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
)

// The helpers' names and arguments have nothing of ours or of the command's, so
// that killing either by name spares them.
const (
	keeperName = "job-keeper"
	relayName  = "job-relay"
)

// startHelper leaves each pipe at the number that it has, and names that in the
// arguments. 3, 4 and 5 may be files that our caller opened for the command.
func startHelper(name string, pipes []*os.File, more ...string) (pid int, _ error) {
	args := []string{name}
	for _, pipe := range pipes {
		if _, err := unix.FcntlInt(pipe.Fd(), unix.F_SETFD, 0); err != nil {
			return 0, err
		}
		args = append(args, strconv.Itoa(int(pipe.Fd())))
	}
	self, err := ownBinary()
	if err == nil {
		pid, err = syscall.ForkExec(self, append(args, more...), &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}})
	}
	if err != nil {
		return 0, exit.Error{Status: exit.CannotRun, Err: fmt.Errorf("cannot start %s: %w", name, err)}
	}
	return pid, nil
}

// ServeAsHelper returns only if this process is neither a keeper nor a relay.
func ServeAsHelper() {
	pipe := func(arg int) *os.File {
		fd, _ := strconv.Atoi(os.Args[arg]) // startHelper wrote it
		syscall.CloseOnExec(fd)
		return os.NewFile(uintptr(fd), "pipe")
	}
	switch {
	case os.Args[0] == keeperName && len(os.Args) == 6:
		grace, _ := time.ParseDuration(os.Args[5])
		becomeHelper()
		os.Exit(keep(tree{mark: os.Args[4]}, pipe(1), pipe(2), pipe(3), grace))
	case os.Args[0] == relayName && len(os.Args) == 5:
		relay(tree{mark: os.Args[4]}, becomeHelper(), pipe(1), pipe(2), pipe(3))
		os.Exit(0)
	}
}

// becomeHelper catches signals. If it ignored them, the command would too.
func becomeHelper() <-chan os.Signal {
	signals := Catch(PassedOn()...)
	showAs(os.Args[0])
	_ = adoptOrphans() // if it fails, it did for actorlock, and the tree has a mark
	return signals
}
