package supervisor

import (
	"errors"
	"os"
	"os/exec"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
	"github.com/actorlock/actorlock/manager"
)

// A job is a command and all that it starts: a job object, which Windows ends if we die.
type Job struct {
	command []string
	object  windows.Handle
}

func ServeAsHelper() {}

// Broken is never closed, since no helper waits with us.
func (j *Job) Broken() <-chan struct{} { return nil }

func Prepare(command []string, lease, grace time.Duration) (*Job, error) {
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
	return &Job{command, object}, err
}

// Run ends what the command leaves running. It passes on no signal, since the
// console itself sends Ctrl-C to every process on it.
func (j *Job) Run(_ *manager.Hold, environment []string, _ <-chan os.Signal) Outcome {
	cmd := exec.Command(j.command[0], j.command[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = environment, os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return Outcome{Unstarted: true, Err: exit.StartFailure(err)}
	}
	var assigned error
	err := cmd.Process.WithHandle(func(process uintptr) {
		assigned = windows.AssignProcessToJobObject(j.object, windows.Handle(process))
	})
	if err := errors.Join(err, assigned); err != nil {
		return Outcome{Err: exit.StartFailure(errors.Join(err, cmd.Process.Kill()))}
	}
	_ = cmd.Wait() // the status says it all
	j.Kill()
	return Outcome{Status: cmd.ProcessState.ExitCode()}
}

func (j *Job) Kill() { _ = windows.TerminateJobObject(j.object, exit.Lost) }

func (j *Job) Discard() { _ = windows.CloseHandle(j.object) }
