package main

import (
	"fmt"
	"io"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
)

// master is a script whose worker is on a task until a line comes. On TERM or HUP it lets that
// task finish, as Celery does. The worker itself has no handler.
const master = `exec 3<&0
	trap 'echo draining' TERM HUP
	sh -c 'echo ready; read task <&3; echo "finished $task"' &
	until wait; do :; done`

func (r *running) tell(line string) *running {
	_, err := io.WriteString(r.stdin, line+"\n")
	require.NoError(r, err)
	return r
}

func TestACommandThatLivesDecidesForItsChildren(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(signal.String(), func(t *testing.T) {
			s := newSite(t)
			r := s.start(master).says("ready")
			r.signal(signal)
			r.says("draining").staysTaken()
			r.tell("it").says("finished it").ends(0)
		})
	}
}

// An entry point that lacks an exec leaves a shell above the master.
func TestAMasterThatOutlivesItsShellDecidesToo(t *testing.T) {
	s := newSite(t)
	r := s.start("sh " + s.file(master) + "; echo unreached").says("ready")
	r.signal(syscall.SIGTERM)
	r.says("draining").staysTaken()
	r.tell("it").says("finished it").diesOf(syscall.SIGTERM)
}

func TestAGraceIsTheCommandsToSpend(t *testing.T) {
	s := newSite(t)
	r := s.start(master, "-grace=1m").says("ready")
	s.expect(0, "break", "-force", "a")
	r.says("draining")
	r.tell("it").says("finished it").ends(exit.Lost)
}

func TestALossEndsACommandThatIsDraining(t *testing.T) {
	j := newSite(t).scatterBy(`trap 'echo draining' TERM; (` + scattered + `) & until wait; do :; done`)
	j.signal(syscall.SIGTERM)
	j.says("draining")
	j.isBroken()
}

// leave starts a command that exits with 3 at a line of input, and leaves behind a step in
// another session. Each says when it gets the signal, and goes on.
func (s *site) leave(signal syscall.Signal) (_ *running, endStep func()) {
	s.slow()
	end := s.file("")
	step := s.file(fmt.Sprintf(`trap 'echo step' %d; echo ready; while [ -e %s ]; do sleep 0.05; done`, signal, end))
	r := s.start(fmt.Sprintf(`setsid sh %s &
		exec 3<&0; trap '' %d; read line <&3 &
		trap 'echo command' %[2]d; echo ready; until wait $!; do :; done; echo leaving; exit 3`, step, signal))
	return r.says("ready").says("ready"), func() { require.NoError(s, os.Remove(end)) }
}

func TestWhatOutlivesTheCommandGetsTheSignalThenAndOnce(t *testing.T) {
	for name, signal := range map[string]func(*running, syscall.Signal){"alone": (*running).signal, "group": (*running).signalGroup} {
		t.Run(name, func(t *testing.T) {
			r, endStep := newSite(t).leave(syscall.SIGTERM)
			signal(r, syscall.SIGTERM)
			r.says("command").staysTaken()
			r.tell("end").says("leaving").says("step").staysTaken()
			endStep()
			r.ends(3)
		})
	}
}

func TestASignalThatWasOnlyAMessageIsNotKeptForWhatOutlivesTheCommand(t *testing.T) {
	r, endStep := newSite(t).leave(syscall.SIGUSR1)
	r.signal(syscall.SIGUSR1)
	r.says("command").tell("end").says("leaving").staysTaken()
	r.signal(syscall.SIGUSR1)
	r.says("step").staysTaken()
	endStep()
	r.ends(3)
}

func TestAnySignalThatEndsTheCommandReachesWhatOutlivesIt(t *testing.T) {
	r := newSite(t).start(`sleep 60 & echo ready; wait`).says("ready")
	r.signal(syscall.SIGUSR1)
	r.ends(exit.Signal + int(syscall.SIGUSR1))
}

// A shell or systemd must see the last signal, however many reloads came before it.
func TestRunDiesOfTERMAfterManyOtherSignals(t *testing.T) {
	r := newSite(t).start(`trap 'echo caught' HUP; echo ready; while :; do sleep 0.01; done`).says("ready")
	for range 100 {
		r.signal(syscall.SIGHUP)
		time.Sleep(2 * time.Millisecond) // or they would count as one
	}
	r.says("caught")
	r.signal(syscall.SIGTERM)
	_, err := io.Copy(io.Discard, r.stdout)
	require.NoError(t, err)
	r.diesOf(syscall.SIGTERM)
}
