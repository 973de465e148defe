package manager_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/overlap"
	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// roleVariable makes the test binary play a part as a separate process.
const roleVariable = "ACTORLOCK_TEST_ROLE"

const crowdSize = 1000

func playRole(role, url, argument string) error {
	m, err := manager.Open(url, manager.Config{Recheck: 300 * time.Millisecond})
	if err != nil {
		return err
	}
	ctx := context.Background()
	switch role {
	case "holder":
		if _, err := m.Lock(ctx, "job", manager.WithRenewedLease(2*time.Second)); err != nil {
			return err
		}
	case "waiters":
		for range 100 {
			goLock(ctx, m, "job")
		}
	case "crowd":
		return errors.Join(writeAsCrowd(ctx, m, overlap.Log(argument)), m.Close(ctx))
	case "collector":
		return errors.Join(holdMany(ctx, m, argument), m.Close(ctx))
	}
	return standBy()
}

// standBy returns when the test closes the standard input, or dies.
func standBy() error {
	fmt.Println("ready")
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

// holdMany holds the names from 1 to count while it stands by.
func holdMany(ctx context.Context, m *manager.Manager, count string) error {
	n, err := strconv.Atoi(count)
	if err != nil {
		return err
	}
	holds, failures := make([]*manager.Hold, n), make([]error, n)
	crowd(100, n, func(i int) {
		holds[i-1], failures[i-1] = m.Lock(ctx, strconv.Itoa(i), manager.WithRenewedLease(6*time.Second))
	})
	if err := errors.Join(append(failures, standBy())...); err != nil {
		return err
	}
	crowd(100, n, func(i int) { failures[i-1] = holds[i-1].Unlock() })
	return errors.Join(failures...)
}

// writeAsCrowd has each goroutine record visits in the log, under the lock.
func writeAsCrowd(ctx context.Context, m *manager.Manager, log overlap.Log) error {
	failures := make([]error, 5*crowdSize)
	crowd(crowdSize, len(failures), func(i int) {
		failures[i-1] = m.Do(ctx, "job", func(context.Context) error {
			return log.Record(overlap.Visit{Who: strconv.Itoa(i)}, runtime.Gosched)
		})
	})
	return errors.Join(failures...)
}

// A process is this test binary, playing a role.
type process struct{ *redistest.PipedChild }

func startProcess(t testing.TB, role, url, argument string) process {
	t.Helper()
	child, err := redistest.StartPipedChild(redistest.SelfCommand(roleVariable, role, url, argument))
	require.NoError(t, err)
	t.Cleanup(child.Close)
	return process{child}
}

func (p process) awaitReady(t testing.TB) {
	t.Helper()
	_, err := bufio.NewReader(p.Output).ReadString('\n')
	require.NoError(t, err)
}

func (p process) kill(t *testing.T) {
	t.Helper()
	p.Kill()
	require.Error(t, p.Wait())
}
