package main

import (
	"context"
	"flag"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

const (
	asProgram = "ACTORLOCK_TEST_AS_PROGRAM"
	timeLimit = 20 * time.Second
)

// The tests run this very binary as the program.
func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	// Under nohup, or in a shell's background, HUP or INT is ignored, and our children would
	// inherit that. A signal that we catch has its default action in them.
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	// The tests mostly wait, so more can run at once than there are cores. The command line still wins.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// A site is a real server, with a service's manager on it.
type site struct {
	*testing.T
	server  *redistest.Server
	url     string   // the program's REDIS_URL
	env     []string // its further variables
	service *manager.Manager
}

func newSite(t *testing.T) *site {
	t.Parallel()
	server := redistest.NewServer(t)
	s := &site{T: t, server: server, url: server.URL()}
	s.service = s.open("")
	return s
}

func (s *site) open(prefix string) *manager.Manager {
	m, err := manager.Open(s.server.URL(), manager.Config{Prefix: prefix, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(s, err)
	s.Cleanup(func() { _ = m.Close(s.Context()) }) // which has ended, so it does not wait for holds
	return m
}

func (s *site) hold(m *manager.Manager, name string, opts ...manager.Option) *manager.Hold {
	h, err := m.TryLock(context.Background(), name, opts...)
	require.NoError(s, err)
	return h
}

func (s *site) status(name string) manager.Status {
	status, err := s.service.Status(s.Context(), name)
	require.NoError(s, err)
	return status
}

func (s *site) awaitWaiter() { s.awaitWaiterFor("a") }

func (s *site) awaitWaiterFor(name string) {
	require.Eventually(s, func() bool { return s.status(name).WaitingProcesses == 1 }, timeLimit, 5*time.Millisecond)
}

// staysTaken checks that the lock "a" is still held after a moment, in which it could have been released.
func (s *site) staysTaken() {
	s.Helper()
	time.Sleep(300 * time.Millisecond) // no event says that a release is not coming
	require.True(s, s.status("a").Locked)
}

func (s *site) program(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(s.Context(), timeLimit)
	s.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, os.Args[0], args...)
	cmd.Env = append(os.Environ(), asProgram+"=1", "REDIS_URL="+s.url, "GORACE=atexit_sleep_ms=0", "ACTORLOCK_PREFIX=", "REDISCLI_AUTH=")
	cmd.Env = append(cmd.Env, s.env...)
	cmd.WaitDelay = time.Second
	return cmd
}

// file writes a new file, which may be run, and returns its path.
func (s *site) file(content string) string {
	path := filepath.Join(s.TempDir(), "file")
	// A child that another test forks meanwhile would have it open for writing, and it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(s, os.WriteFile(path, []byte(content), 0o700))
	return path
}

func (s *site) slow() {
	if testing.Short() {
		s.Skip("it waits for real time to pass")
	}
}

// expect runs the program to its end, and checks its exit status.
func (s *site) expect(status int, args ...string) (stdout, stderr string) {
	s.Helper()
	var out, complaints strings.Builder
	cmd := s.program(args...)
	cmd.Stdout, cmd.Stderr = &out, &complaints
	err := cmd.Run()
	require.Equal(s, status, cmd.ProcessState.ExitCode(), "%q: %v\n%s", args, err, &complaints)
	return out.String(), complaints.String()
}
