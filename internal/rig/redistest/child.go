package redistest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
)

// A Child is a running program, which can be frozen and killed. On Linux it dies with this process.
// Freeze and Thaw are for one goroutine at a time. The other methods are safe for concurrent use.
type Child struct {
	cmd     *exec.Cmd
	exited  chan struct{} // closed once cmd.Wait has returned
	waitErr error         // what cmd.Wait returned; set before exited is closed
	frozen  bool          // true from Freeze until Thaw
}

// StartChild starts cmd, and calls its Wait. A command that has its own SysProcAttr must also say
// there which signal ends it when this process dies.
func StartChild(cmd *exec.Cmd) (*Child, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = dieWithParent()
	}
	c := &Child{cmd: cmd, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		defer close(c.exited)
		// Linux takes the parent to be the thread that forked, so it must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		started <- cmd.Start()
		c.waitErr = cmd.Wait()
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("redistest: %w", err)
	}
	return c, nil
}

// Kill ends the program with SIGKILL, frozen or not, and returns once it has gone.
func (c *Child) Kill() {
	_ = c.cmd.Process.Kill() // fails only if it has exited
	<-c.exited
}

// Wait waits for the program to end, and returns what [exec.Cmd.Wait] did. It may be called again.
func (c *Child) Wait() error {
	<-c.exited
	return c.waitErr
}

// State waits for the program to end, and says how it did.
func (c *Child) State() *os.ProcessState {
	<-c.exited
	return c.cmd.ProcessState
}

// live reports whether the program can answer: it has not exited and is not frozen.
func (c *Child) live() bool {
	select {
	case <-c.exited:
		return false
	default:
		return !c.frozen
	}
}

// A PipedChild is a [Child] that this process talks to through its standard input and output.
type PipedChild struct {
	*Child
	Input  io.WriteCloser // closing it ends the program's standard input
	Output io.ReadCloser  // what the program has printed can be read even after it has ended
}

// StartPipedChild is [StartChild] with a pipe for each of the command's Stdin and Stdout. Its Stderr
// is this process's, unless it is set. The caller closes the result.
func StartPipedChild(cmd *exec.Cmd) (*PipedChild, error) {
	// The pipes of exec.Cmd would not do: its Wait closes them, and the last output could be lost.
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("redistest: %w", err)
	}
	defer func() { _ = stdin.Close() }() // the program has its own copy
	output, stdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("redistest: %w", err), input.Close())
	}
	defer func() { _ = stdout.Close() }()

	cmd.Stdin = stdin
	cmd.Stdout = stdout
	if cmd.Stderr == nil {
		cmd.Stderr = os.Stderr
	}
	child, err := StartChild(cmd)
	if err != nil {
		return nil, errors.Join(err, input.Close(), output.Close())
	}
	return &PipedChild{Child: child, Input: input, Output: output}, nil
}

// Close kills the program if it is running, and closes both pipes.
func (c *PipedChild) Close() {
	c.Kill()
	_ = c.Input.Close() // fails only if the caller has closed it
	_ = c.Output.Close()
}

// SelfCommand returns a command that runs this program again, with one more variable in its
// environment. The program's main or TestMain finds the variable, and plays another part.
func SelfCommand(variable, value string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	cmd := exec.Command(self, args...)
	if err != nil {
		cmd.Err = err // starting the command returns it
	}
	cmd.Env = append(os.Environ(), variable+"="+value)
	return cmd
}
