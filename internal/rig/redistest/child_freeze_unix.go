//go:build unix

package redistest

import (
	"errors"
	"syscall"
)

func (p *process) freeze() {
	if p.frozen || p.handle.Signal(syscall.SIGSTOP) != nil {
		return
	}
	p.frozen = true
	// The signal is asynchronous: until the kernel reports the stop, the server may still answer.
	for {
		if _, err := syscall.Wait4(p.handle.Pid, nil, syscall.WUNTRACED, nil); !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}

func (p *process) thaw() {
	_ = p.handle.Signal(syscall.SIGCONT) // fails only if it has exited
	p.frozen = false
}
