package main

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
)

// withoutSubreaper returns a site whose programs cannot adopt orphans.
func withoutSubreaper(t *testing.T) *site {
	s := newSite(t)
	s.slow()
	s.env = []string{confinedBy + "=no subreaper"}
	return s
}

func TestWithoutASubreaperTheJobRunsAndTheLackIsSaidOnce(t *testing.T) {
	stdout, stderr := withoutSubreaper(t).expect(3, "run", "a", "--", "sh", "-c", "echo ran; exit 3")
	assert.Equal(t, "ran\n", stdout)
	assert.Contains(t, stderr, "PR_SET_CHILD_SUBREAPER")
	assert.Equal(t, 1, strings.Count(stderr, "\n"), stderr)
}

func TestWithoutASubreaperTheLockCoversADaemon(t *testing.T) {
	for name, daemon := range map[string]string{
		"that has closed its files":        `bash -c 'for fd in $(ls /proc/$$/fd); do [ $fd -gt 3 ] && eval "exec $fd>&-"; done; echo orphan; read line <&3'`,
		"that has cleared its environment": `env -i /bin/sh -c 'echo orphan; read line <&3'`,
	} {
		t.Run(name, func(t *testing.T) {
			r := withoutSubreaper(t).start(`exec 3<&0; setsid ` + daemon + ` &`).says("orphan")
			r.staysTaken()
			r.tell("end").ends(0)
		})
	}
}

func TestWithoutASubreaperEveryGroupAndSessionIsStopped(t *testing.T) {
	t.Run("by a loss", func(t *testing.T) {
		withoutSubreaper(t).scatter().isBroken()
	})
	t.Run("by a signal", func(t *testing.T) {
		j := withoutSubreaper(t).scatter()
		j.signal(syscall.SIGTERM)
		j.isGoneForTheNextHolder()
		j.diesOf(syscall.SIGTERM)
	})
	t.Run("if actorlock is killed", func(t *testing.T) {
		j := withoutSubreaper(t).scatter()
		j.signalGroup(syscall.SIGKILL)
		j.diesOf(syscall.SIGKILL)
	})
	t.Run("if both helpers are killed", func(t *testing.T) {
		j := withoutSubreaper(t).scatter()
		for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
			for _, helper := range j.helpers {
				_ = syscall.Kill(helper, signal) // actorlock may be quicker
			}
		}
		j.isGoneForTheNextHolder()
		j.ends(exit.Signal + int(syscall.SIGKILL))
	})
}

func TestWithoutASubreaperAnotherJobIsSpared(t *testing.T) {
	s := withoutSubreaper(t)
	other := s.launch(s.program("run", "b", "--", "sh", "-c", `exec 3<&0; (echo ready; read line <&3; echo spared) &`)).says("ready")
	s.scatter().isBroken()
	other.tell("end").says("spared").ends(0)
}

func TestWithoutASubreaperALossStopsANestedRun(t *testing.T) {
	s := withoutSubreaper(t)
	r := s.launch(s.program("run", "a", "--", os.Args[0], "run", "b", "--", "sh", "-c", `(setsid sleep 60 &); echo ready; read line`))
	r.says("ready")
	s.expect(0, "break", "-force", "a")
	r.ends(exit.Lost)
	require.Equal(t, 2, strings.Count(r.stderr.String(), "PR_SET_CHILD_SUBREAPER"))
}
