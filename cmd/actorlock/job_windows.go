package main

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/actorlock/actorlock/manager"
)

var fatalSignals = []os.Signal{syscall.SIGINT, syscall.SIGTERM}

// A job is a command and all that it starts: a job object, which Windows ends if we die.
type job struct {
	command []string
	object  windows.Handle
}

func serveAsHelper()             {}
func dieOf(syscall.Signal)       {}
func passedOn() []os.Signal      { return fatalSignals }
func endsTheWait(os.Signal) bool { return true }

// broken is never closed, since no helper waits with us.
func (j *job) broken() <-chan struct{} { return nil }

func prepareJob(r *request) (*job, error) {
	if _, err := exec.LookPath(r.command[0]); err != nil {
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
	return &job{r.command, object}, err
}

// run ends what the command leaves running. It passes on no signal, since the
// console itself sends Ctrl-C to every process on it.
func (j *job) run(_ *manager.Hold, environment []string, _ <-chan os.Signal) outcome {
	cmd := exec.Command(j.command[0], j.command[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = environment, os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return outcome{unstarted: true, err: cannotRun(err)}
	}
	var assigned error
	err := cmd.Process.WithHandle(func(process uintptr) {
		assigned = windows.AssignProcessToJobObject(j.object, windows.Handle(process))
	})
	if err := errors.Join(err, assigned); err != nil {
		return outcome{err: cannotRun(errors.Join(err, cmd.Process.Kill()))}
	}
	_ = cmd.Wait() // the status says it all
	j.kill()
	return outcome{status: cmd.ProcessState.ExitCode()}
}

func (j *job) kill() { _ = windows.TerminateJobObject(j.object, exitLost) }

func (j *job) discard() { _ = windows.CloseHandle(j.object) }
