package redistest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"
)

const startTimeout = 20 * time.Second

var errPortTaken = errors.New("redistest: port is taken")

// A process is one run of a program. It is not safe for concurrent use.
type process struct {
	handle *os.Process
	exited chan struct{}
	frozen bool
}

func startProcess(args []string) (*process, error) {
	return startCommand(exec.Command(binary(), args...))
}

// startCommand returns once the server listens. It learns that from the child's own log, because
// an answer on the port could come from a stranger that had bound it first.
func startCommand(cmd *exec.Cmd) (*process, error) {
	log := &startupLog{ready: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.WaitDelay = time.Second // a fork that is saving an RDB file holds the log open
	p, err := spawn(cmd)
	if err != nil {
		return nil, err
	}

	select {
	case <-log.ready:
		return p, nil
	case <-p.exited:
	case <-time.After(startTimeout):
		p.kill()
	}
	if log.contains("Address already in use") {
		return nil, fmt.Errorf("%w:\n%s", errPortTaken, log.text)
	}
	return nil, fmt.Errorf("redistest: %s did not start (%v):\n%s", cmd.Path, cmd.ProcessState, log.text)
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

// A startupLog keeps a server's output up to the line that says it listens.
type startupLog struct {
	text  []byte
	ready chan struct{}
}

func (l *startupLog) Write(output []byte) (int, error) {
	select {
	case <-l.ready:
	default:
		l.text = append(l.text, output...)
		if l.contains("Ready to accept connections") || l.contains("Sentinel ID is") {
			close(l.ready)
		}
	}
	return len(output), nil
}

func (l *startupLog) contains(phrase string) bool {
	return bytes.Contains(l.text, []byte(phrase))
}
