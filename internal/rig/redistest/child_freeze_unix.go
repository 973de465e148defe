//go:build unix

package redistest

import (
	"errors"
	"syscall"
)

// Freeze stops the program with SIGSTOP, and returns once it has stopped.
func (c *Child) Freeze() {
	if c.frozen {
		return
	}
	if err := c.cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		return // it has exited
	}
	c.frozen = true
	// The signal is asynchronous: until the kernel reports the stop, the program may still answer.
	for {
		if _, err := syscall.Wait4(c.cmd.Process.Pid, nil, syscall.WUNTRACED, nil); !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}

// Thaw resumes a frozen program.
func (c *Child) Thaw() {
	_ = c.cmd.Process.Signal(syscall.SIGCONT) // fails only if it has exited
	c.frozen = false
}
