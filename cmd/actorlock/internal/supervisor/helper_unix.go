//go:build unix

package supervisor

import (
	"encoding/gob"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
)

// A helper knows what it is by its name. Its arguments are the numbers of its pipes, and the tree's mark:
//
//	job-keeper DEADLINES ORDERS REPORTS MARK GRACE
//	job-relay ORDERS REPORTS WARNINGS MARK
//
// These have nothing of actorlock's or of the command's, so killing either by name spares the helpers.
const (
	keeperName = "job-keeper"
	relayName  = "job-relay"
)

// startHelper starts a copy of this program under that name. Each pipe keeps the number that it
// has here, since 3, 4 and 5 may be files that our caller opened for the command.
func startHelper(name string, pipes []*os.File, moreArgs ...string) (pid int, _ error) {
	args := []string{name}
	for _, pipe := range pipes {
		if err := keepOnExec(pipe); err != nil {
			return 0, err
		}
		args = append(args, strconv.Itoa(int(pipe.Fd())))
	}
	args = append(args, moreArgs...)

	self, err := ownBinary()
	if err == nil {
		pid, err = syscall.ForkExec(self, args, &syscall.ProcAttr{Env: os.Environ(), Files: standardFiles})
	}
	if err != nil {
		return 0, exit.Error{Status: exit.CannotRun, Err: fmt.Errorf("cannot start %s: %w", name, err)}
	}
	return pid, nil
}

// ServeAsHelper does a helper's work and exits, if this process was started as one. Otherwise it returns.
func ServeAsHelper() {
	args := os.Args
	switch {
	case args[0] == keeperName && len(args) == 6:
		grace, _ := time.ParseDuration(args[5]) // startKeeper wrote it
		becomeHelper(keeperName)
		k := keeper{
			deadlines: inheritedPipe(args[1]),
			orders:    inheritedPipe(args[2]),
			reports:   inheritedPipe(args[3]),
			tree:      tree{mark: args[4]},
			grace:     grace,
		}
		os.Exit(k.serve())

	case args[0] == relayName && len(args) == 5:
		signals := becomeHelper(relayName)
		r := relay{
			orders:     gob.NewDecoder(inheritedPipe(args[1])),
			reports:    inheritedPipe(args[2]),
			warnings:   inheritedPipe(args[3]),
			tree:       tree{mark: args[4]},
			ownSignals: signals,
		}
		r.serve()
		os.Exit(0)
	}
}

// becomeHelper does what both helpers do first, and returns the signals that this process gets.
// A helper must outlive those. It catches them, because if it ignored them, the command would too.
func becomeHelper(name string) <-chan os.Signal {
	signals := CatchSignals()
	setProcessName(name)
	_ = adoptOrphans() // if this fails, it has failed for actorlock too, and the tree is marked
	return signals
}

// inheritedPipe returns the pipe that has that number, and keeps it from the programs that we start.
func inheritedPipe(number string) *os.File {
	fd, _ := strconv.Atoi(number) // startHelper wrote it
	syscall.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), "pipe")
}
