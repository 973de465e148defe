package redistest

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
)

// A Child is any program, run so that it can be frozen and killed as a [Server] can. It is not
// safe for concurrent use, [Child.Exited] aside.
type Child struct{ process *process }

// StartChild starts cmd, and calls its Wait.
func StartChild(cmd *exec.Cmd) (*Child, error) {
	p, err := spawn(cmd)
	if err != nil {
		return nil, err
	}
	return &Child{p}, nil
}

// Freeze stops the program with SIGSTOP, and returns once it has stopped.
func (c *Child) Freeze() { c.process.freeze() }

// Thaw resumes a frozen program.
func (c *Child) Thaw() { c.process.thaw() }

// Kill ends the program with SIGKILL, and returns once it has gone.
func (c *Child) Kill() { c.process.kill() }

// Exited is closed once the command's output is copied and its ProcessState is set.
func (c *Child) Exited() <-chan struct{} { return c.process.exited }

// A process is one run of a program. It is not safe for concurrent use.
type process struct {
	handle *os.Process
	exited chan struct{}
	frozen bool
}

func spawn(cmd *exec.Cmd) (*process, error) {
	cmd.SysProcAttr = dieWithParent()
	p := &process{exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		defer close(p.exited)
		// Linux takes the parent to be the thread that forked, so it must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		started <- cmd.Start()
		_ = cmd.Wait()
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("redistest: %w", err)
	}
	p.handle = cmd.Process
	return p, nil
}

func (p *process) kill() {
	_ = p.handle.Kill() // fails only if it has exited
	<-p.exited
}

// live reports whether the process can answer: it has not exited and is not frozen.
func (p *process) live() bool {
	select {
	case <-p.exited:
		return false
	default:
		return !p.frozen
	}
}
