package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
	"github.com/actorlock/actorlock/manager"
)

// A hiddenJob runs under hidepid=2, and has three shells, one below the other, that /proc does not show to the program.
type hiddenJob struct {
	*running
	witness string // a file, on which the job has a flock(2) for as long as any part of it lives
}

func (s *site) hide() *hiddenJob {
	dir, err := os.MkdirTemp("", "hidden") // not TempDir, whose parent the job's user may not enter
	require.NoError(s, err)
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	// A program that may be run but not read is not dumpable, as is one that has changed its user, or keeps secrets.
	prepare := exec.Command("sh", "-c", `chmod 755 . && install -m 111 /bin/sh sh && install -m 644 /dev/null witness`)
	prepare.Dir = dir
	require.NoError(s, prepare.Run())

	s.env = append(s.env, "DIR="+dir,
		`OUTER=$DIR/sh -c "$MIDDLE"; :`,
		`MIDDLE=$DIR/sh -c "$INNER"; :`,
		`INNER=echo started; read line`)
	r := s.startFirst("hidepid", `exec 9<$DIR/witness; flock 9; setsid $DIR/sh -c "$OUTER"; :`).says("started")
	return &hiddenJob{running: r, witness: filepath.Join(dir, "witness")}
}

func (j *hiddenJob) isGoneForTheNextHolder() {
	j.Helper()
	witness, err := os.Open(j.witness)
	require.NoError(j, err)
	defer func() { _ = witness.Close() }()
	next, err := j.service.Lock(j.Context(), "a", manager.WithWait(timeLimit))
	require.NoError(j, err)
	assert.NoError(j, syscall.Flock(int(witness.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), "a step runs beside the next holder")
	require.NoError(j, next.Unlock())
}

func TestALossStopsWhatProcHides(t *testing.T) {
	j := newSite(t).hide()
	breaker := j.program("break", "-force", "a")
	require.NoError(t, breaker.Start())
	j.isGoneForTheNextHolder()
	j.ends(exit.Lost)
	require.NoError(t, breaker.Wait())
}

func TestASignalReachesWhatProcHides(t *testing.T) {
	j := newSite(t).hide()
	j.signal(syscall.SIGTERM)
	j.isGoneForTheNextHolder()
	j.ends(exit.Signal + int(syscall.SIGTERM))
}
