package main

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// besideFlock has flock(1) and the program pass one test. In a script, $LOCKED stands for either.
func besideFlock(t *testing.T, test func(s *site)) {
	t.Parallel()
	t.Run("flock", func(t *testing.T) {
		s := newSite(t)
		s.env = []string{"LOCKED=flock " + s.file("")}
		test(s)
	})
	t.Run("actorlock", func(t *testing.T) {
		s := newSite(t)
		s.env = []string{"LOCKED=" + os.Args[0] + " run a --"}
		test(s)
	})
}

func (s *site) bash(args ...string) *exec.Cmd {
	path, err := exec.LookPath("bash")
	require.NoError(s, err)
	cmd := s.program()
	cmd.Path, cmd.Args = path, append([]string{"bash", "--norc"}, args...)
	return cmd
}

const ctrlC, ctrlZ = "\x03", "\x1a"

// A terminal is a real one, with a shell on it.
type terminal struct {
	*site
	keyboard *os.File
	unread   string
}

func (s *site) terminal(shell *exec.Cmd) *terminal {
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	require.NoError(s, err)
	keyboard := os.NewFile(uintptr(fd), "keyboard")
	require.NoError(s, keyboard.SetDeadline(time.Now().Add(timeLimit)))
	require.NoError(s, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	require.NoError(s, err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(s, err)

	shell.Env = append(shell.Env, "PS1=prompt> ", "TERM=dumb", "HISTFILE=", "LC_ALL=C")
	shell.Stdin, shell.Stdout, shell.Stderr = tty, tty, tty
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	require.NoError(s, shell.Start())
	require.NoError(s, tty.Close())
	s.Cleanup(func() { _, _ = keyboard.Close(), shell.Wait() })
	return &terminal{site: s, keyboard: keyboard}
}

// prompt returns a terminal with an interactive shell, at which $JOB is a script.
func (s *site) prompt(job string) *terminal {
	s.env = append(s.env, "JOB="+s.file("#!/bin/sh\n"+job))
	term := s.terminal(s.bash("-i"))
	term.types("", "prompt> ")
	return term
}

// types waits until the screen shows what is wanted, and returns what came before that.
func (term *terminal) types(keys, want string) string {
	term.Helper()
	_, err := term.keyboard.WriteString(keys)
	require.NoError(term, err)
	for buffer := make([]byte, 4096); ; {
		if before, after, found := strings.Cut(term.unread, want); found {
			term.unread = after
			return before
		}
		n, err := term.keyboard.Read(buffer)
		require.NoError(term, err, "the terminal never showed %q, but %q", want, term.unread)
		term.unread += string(buffer[:n])
	}
}

const asks = `echo ready; read word </dev/tty; echo "got $word"`

func TestAPromptInAPipeline(t *testing.T) {
	besideFlock(t, func(s *site) {
		term := s.prompt(asks + "; cat")
		term.types("echo piped | $LOCKED $JOB | tr a-z A-Z; echo status $?\n", "\n")
		term.types("secret\n", "GOT SECRET\r\nPIPED\r\nstatus 0")
	})
}

func TestAPagerAfterTheJobKeepsTheTerminal(t *testing.T) {
	besideFlock(t, func(s *site) {
		term := s.prompt("echo first; exec yes")
		term.types("$LOCKED $JOB | (read line; echo $line; read word </dev/tty; echo got $word)\n", "first")
		term.types("q\n", "got q")
		term.types("echo ${PIPESTATUS[*]}\n", "141 0")
	})
}

func TestCtrlCEndsALoop(t *testing.T) {
	for name, job := range map[string]string{
		"the job dies of it": "echo ready; exec sleep 60", // one that read the terminal could take a key as it dies
		"the job handles it": "trap 'exit 3' INT; echo ready; while :; do sleep 0.01; done",
	} {
		t.Run(name, func(t *testing.T) {
			besideFlock(t, func(s *site) {
				term := s.prompt(job)
				term.types("bash -c 'for i in 1 2; do $LOCKED $JOB; done'\n", "ready")
				assert.NotContains(s, term.types(ctrlC, "prompt> "), "ready")
				term.types("echo status $?\n", "status 130")
				assert.False(s, s.status("a").Locked)
			})
		})
	}
}

func TestCtrlZAndFg(t *testing.T) {
	besideFlock(t, func(s *site) {
		term := s.prompt("echo pid $$.;" + asks)
		term.types("$LOCKED $JOB\n", "pid ")
		pid, err := strconv.Atoi(term.types("", "."))
		require.NoError(s, err)
		term.types(ctrlZ, "Stopped")
		// Until the job has stopped too, it may read what is meant for the shell.
		require.Eventually(s, func() bool { return strings.Contains(s.about(pid, "stat"), ") T ") }, timeLimit, time.Millisecond)
		term.types("", "prompt> ")
		term.types("fg\n", "$JOB")
		term.types("one\n", "got one")
		term.types("echo status $?\n", "status 0")
	})
}

func TestABackgroundJobStopsToAsk(t *testing.T) {
	besideFlock(t, func(s *site) {
		term := s.prompt(asks)
		term.types("set -b; $LOCKED $JOB &\n", "Stopped")
		term.types("fg\n", "fg")
		term.types("", "$JOB")
		term.types("one\n", "got one")
	})
}

// As under ssh -t, there is no shell that could resume the job.
func TestCtrlZDoesNothingWithoutJobControl(t *testing.T) {
	besideFlock(t, func(s *site) {
		term := s.terminal(s.bash("-c", `$LOCKED sh -c "$0"; read word; echo "outside $word"`, asks))
		term.types("", "ready")
		term.types(ctrlZ+"one\n", "got one")
		term.types("two\n", "outside two")
	})
}

func TestClosingTheTerminalEndsTheJob(t *testing.T) {
	besideFlock(t, func(s *site) {
		term := s.prompt("echo ready; exec sleep 60")
		term.types("$LOCKED $JOB\n", "ready")
		require.NoError(s, term.keyboard.Close())
		s.launch(s.bash("-c", "$LOCKED echo next")).says("next").ends(0)
	})
}

func TestWhatTheCommandInherits(t *testing.T) {
	besideFlock(t, func(s *site) {
		for script, want := range map[string]string{
			`$LOCKED "$0" 'one word'`:                                             "no #! and one word",
			`cd "${0%/*}"; PATH=.:$PATH $LOCKED file dot`:                         "no #! and dot",
			`$LOCKED sh -c 'echo $(cat <&3; cat <&4)' 3<<<three 4<<<four`:         "three four",
			`$LOCKED cat <(echo substituted)`:                                     "substituted",
			`trap '' HUP; $LOCKED sh -c 'kill -HUP $$; echo still here'`:          "still here",
			`$LOCKED sh -c 'kill -TERM $$'; echo $?`:                              "143",
			`ulimit -Sn 321; umask 027; $LOCKED sh -c 'echo $(ulimit -n; umask)'`: "321 0027",
		} {
			s.launch(s.bash("-c", script, s.file(`echo "no #! and $1"`))).says(want).ends(0)
		}
	})
}

func TestASignalToTheGroupEndsBoth(t *testing.T) {
	besideFlock(t, func(s *site) {
		for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM} {
			r := s.launch(s.bash("-c", `exec $LOCKED sh -c 'echo ready; read word'`)).says("ready")
			r.signalGroup(signal)
			r.diesOf(signal)
		}
	})
}

func TestASignalToTheGroupArrivesOnce(t *testing.T) {
	const counts = `trap 'echo caught' TERM; trap 'exit' USR1; echo ready; while :; do sleep 0.01; done 2>&-`
	besideFlock(t, func(s *site) {
		r := s.launch(s.bash("-c", `exec $LOCKED sh -c "$0"`, counts)).says("ready")
		r.signal(syscall.SIGTERM) // as timeout(1) does first
		r.signalGroup(syscall.SIGTERM)
		r.says("caught")
		time.Sleep(300 * time.Millisecond) // no event says that a second one is not coming
		r.signalGroup(syscall.SIGUSR1)
		r.end()
	})
}

func TestTheBinaryMayGoDuringTheWait(t *testing.T) {
	s := newSite(t)
	first := s.hold(s.service, "a")
	cmd := s.program("run", "a", "--", "echo", "ran")
	cmd.Path = s.TempDir() + "/actorlock"
	require.NoError(t, exec.Command("cp", os.Args[0], cmd.Path).Run())
	r := s.launch(cmd)
	s.awaitWaiter()
	require.NoError(t, os.Remove(cmd.Path))
	require.NoError(t, first.Unlock())
	r.says("ran").ends(0)
}
