//go:build unix

package main

import (
	"bufio"
	"cmp"
	"io"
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
	"github.com/actorlock/actorlock/manager"
)

// stubborn is a script with a child, neither of which SIGTERM ends.
const stubborn = `trap '' TERM; sleep 60 & echo ready; wait`

// A running is the program, running a script under the lock "a".
type running struct {
	*site
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr strings.Builder
}

func (s *site) start(script string, flags ...string) *running {
	return s.launch(s.program(append(flags, "run", "a", "--", "sh", "-c", script)...))
}

// launch gives cmd a session of its own, so that a test may signal its whole group.
func (s *site) launch(cmd *exec.Cmd) *running {
	r := &running{site: s, cmd: cmd}
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Setsid = true
	read, write, err := os.Pipe()
	require.NoError(s, err)
	s.Cleanup(func() { _ = read.Close() })
	require.NoError(s, read.SetDeadline(time.Now().Add(timeLimit)))
	r.cmd.Stdout, r.cmd.Stderr, r.stdout = write, &r.stderr, bufio.NewReader(read)
	r.stdin, err = r.cmd.StdinPipe()
	require.NoError(s, err)
	require.NoError(s, r.cmd.Start())
	require.NoError(s, write.Close())
	return r
}

func (r *running) says(want string) *running {
	r.Helper()
	line, err := r.stdout.ReadString('\n')
	require.NoError(r, err)
	require.Equal(r, want+"\n", line)
	return r
}

func (r *running) signal(s syscall.Signal) { require.NoError(r, r.cmd.Process.Signal(s)) }
func (r *running) signalGroup(s syscall.Signal) {
	require.NoError(r, syscall.Kill(-r.cmd.Process.Pid, s))
}

func (r *running) ends(status int) {
	r.Helper()
	require.Equal(r, status, r.end().ExitStatus(), r.stderr.String())
}

func (r *running) diesOf(s syscall.Signal) {
	r.Helper()
	require.Equal(r, s, r.end().Signal(), r.stderr.String())
}

// end also proves that every process of the script has gone, for each has the pipe open.
func (r *running) end() syscall.WaitStatus {
	r.Helper()
	rest, err := io.ReadAll(r.stdout)
	require.NoError(r, err, "something is still running")
	assert.Empty(r, string(rest))
	_ = r.cmd.Wait()
	return r.cmd.ProcessState.Sys().(syscall.WaitStatus)
}

func TestRunHoldsTheLockAndPassesOnTheStatus(t *testing.T) {
	s := newSite(t)
	r := s.start(`echo ready; read status; exit $status`, "-note", "why").says("ready")
	assert.Equal(t, "why", s.status("a").Note)

	_, stderr := s.expect(exit.NotAcquired, "run", "-wait", "0", "a", "--", "true")
	assert.Equal(t, 1, strings.Count(stderr, s.status("a").Owner), stderr)
	assert.Contains(t, stderr, `"why"`)
	next := s.start(`echo next`)
	s.awaitWaiter()

	_, err := io.WriteString(r.stdin, "7\n")
	require.NoError(t, err)
	r.ends(7)
	next.says("next").ends(0)
	assert.Empty(t, r.stderr.String()+next.stderr.String())
	assert.False(t, s.status("a").Locked)
}

func TestACommandThatWaitedStartsOnAWholeLease(t *testing.T) {
	s := newSite(t)
	first := s.hold(s.service, "a")
	r := s.start(`echo ready; cat`)
	s.awaitWaiter()
	// Only a process that has settled down to wait could be handed the key.
	s.staysTaken()
	released := time.Now().Truncate(time.Microsecond)
	require.NoError(t, first.Unlock())
	r.says("ready")
	assert.WithinRange(t, s.status("a").Since, released, time.Now(), "a key that is handed over dates from the wait")
	require.NoError(t, r.stdin.Close())
	r.ends(0)
}

func TestRunShares(t *testing.T) {
	s := newSite(t)
	s.hold(s.service, "a", manager.WithLimit(3))
	s.start("true", "-wait=0", "-shared").ends(0)
	s.start("true", "-wait=0", "-shared=false").ends(exit.NotAcquired)
	s.start("true", "-wait=0", "-limit=3", "-weight=2").ends(0)
	s.start("true", "-wait=0", "-limit=3", "-weight=3").ends(exit.NotAcquired)
}

func TestMinimumHoldIsNotSpentOnATypingMistake(t *testing.T) {
	s := newSite(t)
	plain := filepath.Join(t.TempDir(), "plain")
	require.NoError(t, os.WriteFile(plain, nil, 0o600))
	once := func(status int, command string) {
		s.expect(status, "run", "-wait=0", "-min-hold=1h", "a", "--", command)
	}
	once(exit.NotFound, "no-such-program")
	once(exit.NotFound, plain+"-missing")
	once(exit.CannotRun, plain)
	once(exit.NotFound, s.file("#!/no/such/shell\necho ran\n"))
	once(exit.NotFound, s.file("#!/bin/sh\r\necho ran\r\n"))
	once(exit.NotFound, s.file("#!/usr/bin/env sh\r\necho ran\r\n"))
	once(exit.NotFound, s.file("#!/usr/bin/env no-such-shell\necho ran\n"))
	once(exit.CannotRun, s.file("\x7fELF\x00for another machine"))
	once(0, s.file("#!/usr/bin/env sh\n"))
	once(exit.NotAcquired, "true")
}

func TestWindowsLineEndsAreNamed(t *testing.T) {
	s := newSite(t)
	_, stderr := s.expect(exit.NotFound, "run", "a", "--", s.file("#!/bin/sh\r\n"))
	assert.Contains(t, stderr, "CRLF")
}

func TestMinimumHoldIsNotSpentOnACommandThatWentDuringTheWait(t *testing.T) {
	s := newSite(t)
	first, script := s.hold(s.service, "a"), s.file("#!/bin/sh\n")
	r := s.launch(s.program("run", "-min-hold=1h", "a", "--", script))
	s.awaitWaiter()
	require.NoError(t, os.Remove(script))
	require.NoError(t, first.Unlock())
	r.ends(exit.NotFound)
	assert.False(t, s.status("a").Locked)
}

func TestTheCommandIsToldItsNameAndToken(t *testing.T) {
	s := newSite(t)
	s.env = []string{"ACTORLOCK_NAME=outer", "ACTORLOCK_FENCE=7", "ACTORLOCK_PREFIX=app:"}
	stdout, _ := s.expect(0, "run", "a b\xff", "--", "sh", "-c", `echo "$ACTORLOCK_NAME ${ACTORLOCK_FENCE-none} $0"`, "\xfe")
	assert.Equal(t, "a b\xff none \xfe\n", stdout)

	before := s.hold(s.service, "app:a", manager.WithFence())
	require.NoError(t, before.Unlock())
	stdout, _ = s.expect(0, "run", "-fence", "a", "--", "printenv", "ACTORLOCK_FENCE")
	token, err := strconv.ParseInt(strings.TrimSpace(stdout), 10, 64)
	require.NoError(t, err)
	assert.Greater(t, token, before.Fence())
	assert.Less(t, token, s.hold(s.service, "app:a", manager.WithFence()).Fence())
}

func TestSignalsArePassedOn(t *testing.T) {
	s := newSite(t)
	r := s.start(`trap 'echo caught' USR1; echo ready; while :; do read line; done`).says("ready")
	require.NoError(t, r.cmd.Process.Signal(syscall.SIGUSR1))
	r.says("caught")
	assert.True(t, s.status("a").Locked)
	require.NoError(t, r.cmd.Process.Signal(syscall.SIGTERM))
	r.diesOf(syscall.SIGTERM)
	assert.False(t, s.status("a").Locked)
}

func TestASignalEndsTheWait(t *testing.T) {
	s := newSite(t)
	s.hold(s.service, "a")
	r := s.start("echo ran")
	s.awaitWaiter()
	require.NoError(t, r.cmd.Process.Signal(syscall.SIGTERM))
	r.diesOf(syscall.SIGTERM)
	assert.Zero(t, s.status("a").WaitingProcesses)
}

func TestTheLockCoversWhatTheCommandLeftRunning(t *testing.T) {
	s := newSite(t)
	r := s.start(`exec 3<&0; (while kill -0 $$ 2>&-; do sleep 0.01; done; echo orphan; read line <&3) & exit 3`).says("orphan")
	s.staysTaken()
	require.NoError(t, r.stdin.Close())
	r.ends(3)
	assert.False(t, s.status("a").Locked)
}

func TestALossStopsEverything(t *testing.T) {
	t.Run("broken", func(t *testing.T) {
		s := newSite(t)
		r := s.start(stubborn).says("ready")
		s.expect(0, "break", "-force", "a")
		r.ends(exit.Lost)
		assert.Contains(t, r.stderr.String(), "the command was stopped")
	})
	t.Run("Redis is away", func(t *testing.T) {
		s := newSite(t)
		s.slow()
		r := s.start(stubborn, "-lease=2s").says("ready")
		s.server.Kill()
		r.ends(exit.Lost)
	})
	t.Run("with grace", func(t *testing.T) {
		s := newSite(t)
		s.slow()
		r := s.start(`trap 'echo warned' TERM; echo ready; while :; do read line; done`, "-grace=2s").says("ready")
		s.expect(0, "break", "-force", "a")
		r.says("warned").ends(exit.Lost)
	})
}

func TestALossThatOnlyTheReleaseFinds(t *testing.T) {
	s := newSite(t)
	r := s.start(`echo ready; cat`).says("ready")
	require.NoError(t, s.server.Do("DEL", "a").Error())
	require.NoError(t, r.stdin.Close())
	r.ends(exit.Lost)
}

func TestAMissedReleaseKeepsTheStatus(t *testing.T) {
	s := newSite(t)
	s.slow()
	r := s.start(`echo ready; cat`).says("ready")
	s.server.Kill()
	require.NoError(t, r.stdin.Close())
	r.ends(0)
	assert.Contains(t, r.stderr.String(), "until its lease ends")
}

func TestTheCommandDoesNotOutliveUs(t *testing.T) {
	r := newSite(t).start(stubborn).says("ready")
	r.signal(syscall.SIGKILL)
	r.diesOf(syscall.SIGKILL)
}
