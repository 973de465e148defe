package trial

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/actorlock/actorlock/bench/internal/worker"
	"github.com/actorlock/actorlock/internal/rig/redistest"
)

// A process is a worker as the driver sees it.
type process struct {
	worker.Conn
	child *redistest.PipedChild
}

func startProcess(argv []string) (*process, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), worker.Variable+"=1")
	child, err := redistest.StartPipedChild(cmd)
	if err != nil {
		return nil, err
	}
	return &process{Conn: worker.NewConn(child.Output, child.Input), child: child}, nil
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
		p.child.Kill()
	}
}

func (c crew) close() {
	for _, p := range c {
		p.child.Close()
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
