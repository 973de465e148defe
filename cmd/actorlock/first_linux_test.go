package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
)

// In these tests the program is the first process of a container.

// childrenOf counts those that have ended and were not reaped, too.
func (s *site) childrenOf(pid int) (children []string) {
	lists, err := filepath.Glob(fmt.Sprint("/proc/", pid, "/task/*/children"))
	require.NoError(s, err)
	for _, list := range lists {
		text, _ := os.ReadFile(list) // the thread may have ended
		children = append(children, strings.Fields(string(text))...)
	}
	return children
}

// orphan enters the container as a health check does, leaves processes behind, and sees that all are reaped.
func (r *running) orphan(n int) {
	r.Helper()
	pid := r.cmd.Process.Pid
	script := `for i in $(seq $0); do (true &); done`
	output, err := exec.Command("nsenter", "--pid", "--target", strconv.Itoa(pid), "sh", "-c", script, strconv.Itoa(n)).CombinedOutput()
	require.NoError(r, err, "%s", output)
	onlyTheKeeper := func() bool { return len(r.childrenOf(pid)) == 1 }
	require.Eventually(r, onlyTheKeeper, timeLimit/2, 10*time.Millisecond, "orphans were not reaped")
}

func TestTheFirstProcessReapsOrphans(t *testing.T) {
	s := newSite(t)
	first := s.hold(s.service, "a")
	r := s.startFirst("container", `echo ready; read status; exit $status`)
	s.awaitWaiter()
	r.orphan(20)

	require.NoError(t, first.Unlock())
	r.says("ready").orphan(20)
	r.tell("7").ends(7)
	assert.Empty(t, r.stderr.String())
}

func TestTheFirstProcessObeysASignalDuringTheWait(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGPWR, systemdHalt} {
		t.Run(signal.String(), func(t *testing.T) {
			s := newSite(t)
			s.hold(s.service, "a")
			r := s.startFirst("container", "echo ran")
			s.awaitWaiter()
			r.signal(signal)
			r.ends(exit.Signal + int(signal))
			assert.Zero(t, s.status("a").WaitingProcesses)
		})
	}
}

// systemdHalt is SIGRTMIN+3.
const systemdHalt = syscall.Signal(37)

func TestTheFirstProcessWaitsOnThroughASignalThatEndsNoProgram(t *testing.T) {
	s := newSite(t)
	first := s.hold(s.service, "a")
	r := s.startFirst("container", "echo ran")
	s.awaitWaiter()
	for _, signal := range []syscall.Signal{syscall.SIGWINCH, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU} {
		r.signal(signal)
	}
	s.staysTaken()
	require.NoError(t, first.Unlock())
	r.says("ran").ends(0)
}

// Images name these as their STOPSIGNAL, or are steered by them: httpd by WINCH, Sidekiq by TSTP, gunicorn by TTIN and TTOU.
func TestTheFirstProcessPassesSignalsOn(t *testing.T) {
	signals := []syscall.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM,
		syscall.SIGWINCH, syscall.SIGPWR, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU, systemdHalt,
	}
	var traps strings.Builder
	for _, signal := range signals {
		fmt.Fprintf(&traps, "trap 'echo %d' %[1]d; ", signal)
	}
	s := newSite(t)
	r := s.startFirst("container", traps.String()+`echo ready; while :; do sleep 0.02; done`).says("ready")
	for _, signal := range signals {
		r.signal(signal)
		r.says(strconv.Itoa(int(signal)))
	}
	r.signal(syscall.SIGTERM)
	r.ends(exit.Signal + int(syscall.SIGTERM))
	assert.False(t, s.status("a").Locked)
}

func TestTheFirstProcessLetsAWorkerFinish(t *testing.T) {
	s := newSite(t)
	r := s.startFirst("container", master).says("ready")
	r.signal(syscall.SIGTERM)
	r.says("draining").staysTaken()
	r.tell("it").says("finished it").ends(0)
	assert.False(t, s.status("a").Locked)
}

// No shell is above it, whose loop it would have to end by dying of the signal.
func TestTheFirstProcessHasTheJobsStatusAfterCtrlC(t *testing.T) {
	r := newSite(t).startFirst("container", `trap 'exit 3' INT; echo ready; while :; do sleep 0.02; done`).says("ready")
	r.signalGroup(syscall.SIGINT)
	r.ends(3)
}

// Its supervisor should start it again now, and not weeks later, when it is needed.
func TestTheWaitEndsIfTheKeeperIsKilled(t *testing.T) {
	s := newSite(t)
	s.hold(s.service, "a")
	r := s.start("echo ran")
	s.awaitWaiter()
	keeper, err := strconv.Atoi(s.childrenOf(r.cmd.Process.Pid)[0])
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(keeper, syscall.SIGKILL))
	r.ends(exit.CannotRun)
	assert.Contains(t, r.stderr.String(), "keeper")
	assert.Zero(t, s.status("a").WaitingProcesses)
}
