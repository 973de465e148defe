package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
	"github.com/actorlock/actorlock/manager"
)

// scattered is a script with steps in its own group, in another, in another
// session, and in another session with no parent. Each prints its process id.
const scattered = `step='echo $$; exec sleep 60'
	timeout 60 sh -c "$step" & setsid sh -c "$step" & (setsid sh -c "$step" &) & sh -c "$step"`

// A scatteredJob is that script, running.
type scatteredJob struct {
	*running
	steps   []int
	helpers []int // the processes between the program and the command, from the top
}

func (s *site) scatter(flags ...string) *scatteredJob { return s.scatterBy(scattered, flags...) }

// scatterBy runs a script that has scattered in it.
func (s *site) scatterBy(script string, flags ...string) *scatteredJob {
	j := &scatteredJob{running: s.start("echo $PPID;"+script, flags...)}
	for pid := j.number(); pid != j.cmd.Process.Pid; pid = j.parentOf(pid) {
		j.helpers = append([]int{pid}, j.helpers...)
	}
	for range 4 {
		j.steps = append(j.steps, j.number())
	}
	return j
}

func (r *running) number() (n int) {
	_, err := fmt.Fscanln(r.stdout, &n)
	require.NoError(r, err)
	return n
}

func (s *site) about(pid int, file string) string {
	text, err := os.ReadFile(fmt.Sprint("/proc/", pid, "/", file))
	require.NoError(s, err)
	return string(text)
}

func (s *site) parentOf(pid int) int {
	_, fields, _ := strings.Cut(s.about(pid, "stat"), ") ")
	parent, err := strconv.Atoi(strings.Fields(fields)[1])
	require.NoError(s, err)
	return parent
}

// isGoneForTheNextHolder looks at the moment when the lock is granted.
func (j *scatteredJob) isGoneForTheNextHolder() {
	j.Helper()
	next, err := j.service.Lock(j.Context(), "a", manager.WithWait(timeLimit))
	require.NoError(j, err)
	for _, pid := range j.steps {
		// A process that has ended has no memory, even if it is an orphan that init has yet to reap.
		cmdline, _ := os.ReadFile(fmt.Sprint("/proc/", pid, "/cmdline")) // once it is reaped, there is no such file
		assert.Empty(j, string(cmdline), "a step runs beside the next holder")
	}
	require.NoError(j, next.Unlock())
}

// isBroken breaks the lock, and checks that the job is gone in time.
func (j *scatteredJob) isBroken() {
	j.Helper()
	breaker := j.program("break", "-force", "a")
	require.NoError(j, breaker.Start())
	j.isGoneForTheNextHolder()
	j.ends(exit.Lost)
	require.NoError(j, breaker.Wait())
}

func TestALossStopsEveryGroupAndSession(t *testing.T) {
	newSite(t).scatter().isBroken()
}

func TestASignalReachesEveryGroupAndSession(t *testing.T) {
	for name, signal := range map[string]func(*running, syscall.Signal){"alone": (*running).signal, "group": (*running).signalGroup} {
		t.Run(name, func(t *testing.T) {
			j := newSite(t).scatter()
			signal(j.running, syscall.SIGTERM)
			j.isGoneForTheNextHolder()
			j.diesOf(syscall.SIGTERM)
		})
	}
}

func TestCtrlCReachesACommandThatLeftTheGroup(t *testing.T) {
	r := newSite(t).start(`exec timeout 60 sh -c 'echo ready; exec sleep 60'`).says("ready")
	r.signalGroup(syscall.SIGINT)
	r.diesOf(syscall.SIGINT)
}

func TestTheLockCoversADaemon(t *testing.T) {
	s := newSite(t)
	r := s.start(`exec 3<&0; setsid sh -c "while kill -0 $$ 2>&-; do sleep 0.01; done; echo orphan; read line <&3" &`).says("orphan")
	s.staysTaken()
	require.NoError(t, r.stdin.Close())
	r.ends(0)
}

func TestAnyOneOfTheThreeEndsTheJob(t *testing.T) {
	const program, keeper, relay = 0, 1, 2
	for name, victims := range map[string][]int{
		"actorlock": {program}, "keeper": {keeper}, "relay": {relay},
		"actorlock and keeper": {program, keeper}, "actorlock and relay": {program, relay}, "keeper and relay": {keeper, relay},
	} {
		t.Run(name+" killed", func(t *testing.T) {
			s := newSite(t)
			j := s.scatter()
			three := append([]int{j.cmd.Process.Pid}, j.helpers...)
			require.Len(t, three, 3)
			for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} { // so that neither acts on the other's death
				for _, victim := range victims {
					_ = syscall.Kill(three[victim], signal) // the survivor may be quicker
				}
			}
			if victims[0] == program {
				j.diesOf(syscall.SIGKILL)
				return
			}
			j.isGoneForTheNextHolder()
			j.ends(exit.Signal + int(syscall.SIGKILL))
			assert.Contains(t, j.stderr.String(), "keeper")
		})
	}
}

func TestKillingTheGroupEndsWhatLeftIt(t *testing.T) {
	j := newSite(t).scatter()
	j.signalGroup(syscall.SIGKILL)
	j.diesOf(syscall.SIGKILL)
}

func TestKillingByNameSparesTheHelpers(t *testing.T) {
	s := newSite(t)
	j := s.scatter()
	require.NotEmpty(t, j.helpers)
	for _, pid := range j.helpers {
		assert.NotRegexp(t, "actorlock|sleep", s.about(pid, "comm")+s.about(pid, "cmdline"))
	}
	j.signal(syscall.SIGTERM)
	j.end()
}

func TestAFrozenProgramsJobIsGoneBeforeTheLockIs(t *testing.T) {
	for name, signal := range map[string]func(*running, syscall.Signal){"alone": (*running).signal, "group": (*running).signalGroup} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.slow()
			j := s.scatter("-lease=3s")
			signal(j.running, syscall.SIGSTOP)
			j.isGoneForTheNextHolder()
			signal(j.running, syscall.SIGCONT)
			j.ends(exit.Lost)
		})
	}
}

// heedful is a script that says when it gets SIGTERM. It does not wait in read, since
// dash puts off the trap of a signal that comes just before that, until there is input.
const heedful = `trap 'echo warned; exit' TERM; echo ready; while :; do sleep 0.05; done`

func TestAFrozenProgramsJobHasItsGrace(t *testing.T) {
	s := newSite(t)
	s.slow()
	r := s.start(heedful, "-lease=2s", "-grace=1m").says("ready")
	r.signalGroup(syscall.SIGSTOP)
	r.says("warned")
	r.signalGroup(syscall.SIGCONT)
	r.ends(exit.Lost)
}

func TestCtrlZForLongerThanTheLease(t *testing.T) {
	s := newSite(t)
	s.slow()
	term := s.prompt("echo ready; read word; echo resumed")
	term.types(os.Args[0]+" run -lease 2s a -- $JOB\n", "ready")
	term.types(ctrlZ, "Stopped")
	s.expect(0, "run", "a", "--", "true")
	assert.NotContains(t, term.types("fg\necho status $?\n", "status 76"), "resumed")
}

func TestAJobOutlastsItsLease(t *testing.T) {
	s := newSite(t)
	s.slow()
	s.start("sleep 3; echo done", "-lease=2s").says("done").ends(0)
}

func TestAFrozenKeeperDoesNotShieldTheJob(t *testing.T) {
	s := newSite(t)
	j := s.scatter()
	require.NotEmpty(t, j.helpers)
	require.NoError(t, syscall.Kill(j.helpers[0], syscall.SIGSTOP))
	s.expect(0, "break", "-force", "a")
	j.ends(exit.Lost)
}

func TestTheCallersOwnChildrenAreSpared(t *testing.T) {
	s := newSite(t)
	const script = `exec 3<&0; (read line <&3; echo spared) & exec "$0" run a -- sh -c 'echo $PPID; exec sleep 60'`
	r := s.launch(s.bash("-c", script, os.Args[0]))
	keeper := s.parentOf(r.number())
	require.Equal(t, r.cmd.Process.Pid, s.parentOf(keeper))
	require.NoError(t, syscall.Kill(keeper, syscall.SIGKILL))
	s.expect(0, "run", "a", "--", "true")
	require.NoError(t, r.stdin.Close())
	r.says("spared").ends(exit.Signal + int(syscall.SIGKILL))
}

// Each of its processes lives only to start the next, in a new session.
func TestAJobThatKeepsMovingIsCaught(t *testing.T) {
	s := newSite(t)
	trail := s.file("")
	hop := s.file(`#!/bin/sh
		echo >>"$1"; [ $2 = 20 ] && echo ready; [ $2 -lt 5000 ] && setsid "$0" "$1" $(($2 + 1)) &`)
	r := s.launch(s.program("run", "a", "--", hop, trail, "0")).says("ready")
	s.expect(0, "break", "-force", "a")
	before, err := os.ReadFile(trail)
	require.NoError(t, err)
	r.ends(exit.Lost)
	after, err := os.ReadFile(trail)
	require.NoError(t, err)
	assert.Equal(t, len(before), len(after), "it ran on once the lock was free")
}
