package redistest

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"time"
)

const startTimeout = 20 * time.Second

var errPortTaken = errors.New("redistest: port is taken")

// startListening starts a server, and returns once it listens. It learns that from the child's own
// log, because an answer on the port could come from a stranger that had bound it first.
func startListening(cmd *exec.Cmd) (*Child, error) {
	log := &startupLog{ready: make(chan struct{})}
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.WaitDelay = time.Second // a fork that is saving an RDB file holds the log open
	child, err := StartChild(cmd)
	if err != nil {
		return nil, err
	}

	select {
	case <-log.ready:
		return child, nil
	case <-child.exited:
	case <-time.After(startTimeout):
		child.Kill()
	}
	if log.contains("Address already in use") {
		return nil, fmt.Errorf("%w:\n%s", errPortTaken, log.text)
	}
	return nil, fmt.Errorf("redistest: %s did not start (%v):\n%s", cmd.Path, cmd.ProcessState, log.text)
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
