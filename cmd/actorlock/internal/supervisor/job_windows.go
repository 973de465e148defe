package supervisor

import (
	"errors"
	"os"
	"os/exec"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
)

// A Job is a command and all that it starts.
type Job struct {
	command []string       // the program and its arguments
	object  windows.Handle // a job object, whose processes Windows ends if we die
}

// ServeAsHelper returns at once, since there are no helpers on Windows.
func ServeAsHelper() {}

// Prepare checks the command, and makes its job object. It has no use for the grace, since
// Windows has no signal to begin one with.
func Prepare(command []string, _ time.Duration) (*Job, error) {
	if _, err := exec.LookPath(command[0]); err != nil {
		return nil, err
	}
	object, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(object, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	return &Job{command: command, object: object}, err
}

// Broken returns a channel that is never closed, since there is no helper that could die.
func (j *Job) Broken() <-chan struct{} { return nil }

// Run runs the command with that environment, and then ends what the command has left running.
//
// There is no keeper to enforce the limit, so only Kill ends the job early. Run forwards no
// signal, since the console itself sends Ctrl-C to every process on it.
func (j *Job) Run(_ Limit, environment []string, _ <-chan os.Signal) Outcome {
	cmd := exec.Command(j.command[0], j.command[1:]...)
	cmd.Env = environment
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		return Outcome{NeverStarted: true, Err: exit.StartFailure(err)}
	}
	if err := j.assign(cmd.Process); err != nil {
		killErr := cmd.Process.Kill()
		return Outcome{Err: exit.StartFailure(errors.Join(err, killErr))}
	}
	_ = cmd.Wait() // ProcessState has all that we need
	j.Kill()
	return Outcome{Status: cmd.ProcessState.ExitCode()}
}

// assign puts a process into the job object.
func (j *Job) assign(process *os.Process) error {
	var assignErr error
	err := process.WithHandle(func(handle uintptr) {
		assignErr = windows.AssignProcessToJobObject(j.object, windows.Handle(handle))
	})
	return errors.Join(err, assignErr)
}

// Kill ends the job's processes. It may be called during Run, and more than once.
func (j *Job) Kill() { _ = windows.TerminateJobObject(j.object, exit.Lost) }

// Discard frees a job that will not be run.
func (j *Job) Discard() { _ = windows.CloseHandle(j.object) }
