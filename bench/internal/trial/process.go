package trial

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/actorlock/actorlock/bench/internal/worker"
)

// A process is a worker as the driver sees it.
type process struct {
	worker.Conn
	cmd *exec.Cmd
}

func startProcess(argv []string) (*process, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), worker.Variable+"=1")
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &process{worker.NewConn(out, in), cmd}, cmd.Start()
}

// A crew is the workers of one trial.
type crew []*process

// grow starts workers until there are n.
func (c *crew) grow(n int, argv []string) error {
	for len(*c) < n {
		p, err := startProcess(argv)
		if err != nil {
			return err
		}
		*c = append(*c, p)
	}
	return nil
}

func (c crew) kill() {
	for _, p := range c {
		_ = p.cmd.Process.Kill() // it may have ended by itself
	}
}

func (c crew) close() {
	c.kill()
	for _, p := range c {
		_ = p.cmd.Wait() // it was killed
	}
}

// guard kills the workers if ctx ends before release is called, which ends any wait for them.
func (c crew) guard(ctx context.Context) (release func() bool) {
	return context.AfterFunc(ctx, c.kill)
}

// tell sends each worker the same message.
func tell[M worker.Signal | worker.Window](c crew, message M) error {
	for i, p := range c {
		if err := p.Encode(message); err != nil {
			return fmt.Errorf("worker %d has gone: %w", i, err)
		}
	}
	return nil
}

// hear reads one message from each worker.
func hear[M worker.Signal | worker.Result | worker.Kept](c crew) ([]M, error) {
	messages := make([]M, len(c))
	for i, p := range c {
		if err := p.Decode(&messages[i]); err != nil {
			return nil, fmt.Errorf("worker %d did not answer: %w", i, err)
		}
	}
	return messages, nil
}
