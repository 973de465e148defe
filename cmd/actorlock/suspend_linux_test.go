package main

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
	"github.com/actorlock/actorlock/internal/clock"
)

// sleptFile names a file whose size is for how many seconds the machine has been suspended.
const sleptFile = "ACTORLOCK_TEST_SLEPT_FILE"

// The program and its helpers then see what they would after a suspend: uptime has
// moved on, and Go's clock and timers have not.
func init() {
	path := os.Getenv(sleptFile)
	if path == "" {
		return
	}
	system := clock.Uptime
	clock.Uptime = func() time.Duration {
		file, err := os.Stat(path)
		if err != nil {
			panic(err)
		}
		return system() + time.Duration(file.Size())*time.Second
	}
}

// suspendable returns a way to suspend, once, the programs that s starts from now on.
func (s *site) suspendable() (suspend func(time.Duration)) {
	path := s.file("")
	s.env = append(s.env, sleptFile+"="+path)
	return func(d time.Duration) { require.NoError(s, os.Truncate(path, int64(d/time.Second))) }
}

// The leases here are so long that, by Go's clock, nothing falls due within a test's time limit.

func TestALongSuspendEndsTheJob(t *testing.T) {
	s := newSite(t)
	suspend := s.suspendable()
	r := s.start(stubborn, "-lease=1h").says("ready")
	suspend(2 * time.Hour)
	r.ends(exit.Lost)
}

func TestTheKeeperAloneEndsTheJobAfterALongSuspend(t *testing.T) {
	s := newSite(t)
	suspend := s.suspendable()
	r := s.start(heedful, "-lease=1h", "-grace=1m").says("ready")
	r.signalGroup(syscall.SIGSTOP)
	suspend(2 * time.Hour)
	r.says("warned")
	r.signalGroup(syscall.SIGCONT)
	r.ends(exit.Lost)
}

func TestAJobOutlivesAShortSuspend(t *testing.T) {
	s := newSite(t)
	s.slow()
	suspend := s.suspendable()
	r := s.start(`echo ready; sleep 6; echo done`, "-lease=1h").says("ready")
	// This leaves the keeper 4 s, since a hold ends 36 s early, and the keeper a second before it.
	suspend(time.Hour - 41*time.Second)
	r.says("done")
	r.ends(0)
}
