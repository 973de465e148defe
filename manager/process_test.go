package manager_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/redistest"
	"github.com/actorlock/actorlock/manager"
)

// roleVariable makes the test binary play a part as a separate process.
const roleVariable = "ACTORLOCK_TEST_ROLE"

const crowdSize = 1000

func playRole(role, url, witnessFile string) error {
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
		return errors.Join(writeAsCrowd(ctx, m, witnessFile), m.Close(ctx))
	}
	fmt.Println("ready")
	_, err = io.Copy(io.Discard, os.Stdin) // until the test kills it, or itself dies
	return err
}

// writeAsCrowd has each goroutine append "(" and then ")" to the file, under the lock.
func writeAsCrowd(ctx context.Context, m *manager.Manager, path string) error {
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	failures := make([]error, crowdSize)
	var crowd sync.WaitGroup
	for i := range crowdSize {
		crowd.Go(func() {
			for round := 0; round < 5 && failures[i] == nil; round++ {
				failures[i] = m.Do(ctx, "job", func(context.Context) error {
					_, enter := file.WriteString("(")
					runtime.Gosched()
					_, leave := file.WriteString(")")
					return errors.Join(enter, leave)
				})
			}
		})
	}
	crowd.Wait()
	return errors.Join(append(failures, file.Close())...)
}

type process struct {
	*exec.Cmd
	output *bufio.Reader
}

func startProcess(t *testing.T, role, url, witnessFile string) process {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], url, witnessFile)
	cmd.Env, cmd.Stderr = append(os.Environ(), roleVariable+"="+role), os.Stderr
	_, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	return process{cmd, bufio.NewReader(output)}
}

func (p process) awaitReady(t *testing.T) {
	t.Helper()
	_, err := p.output.ReadString('\n')
	require.NoError(t, err)
}

func (p process) kill(t *testing.T) {
	t.Helper()
	require.NoError(t, p.Process.Kill())
	require.Error(t, p.Wait())
}

func TestThousandsOfGoroutinesInSeveralProcessesNeverOverlap(t *testing.T) {
	server, path := redistest.NewServer(t), filepath.Join(t.TempDir(), "witness")
	var processes []process
	for range 4 {
		processes = append(processes, startProcess(t, "crowd", server.URL(), path))
	}
	for _, p := range processes {
		require.NoError(t, p.Wait())
	}
	record, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Len(t, record, 4*crowdSize*5*2)
	require.False(t, bytes.Contains(record, []byte("((")), "two holders")
	awaitClean(t, server)
}

func TestKilledHolderIsSucceededAsItsLeaseEnds(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	holder := startProcess(t, "holder", server.URL(), "")
	holder.awaitReady(t)
	m := open(t, manager.Config{Recheck: never}, server.URL()) // so only the TTL can wake it
	waiter := queueUp(t, m, "job")

	holder.kill(t)
	asked := time.Now()
	expiry := asked.Add(status(t, m, "job").TTL)
	h := granted(t, waiter)
	require.False(t, time.Now().Before(expiry.Add(-time.Millisecond)))
	require.Less(t, time.Since(expiry), time.Second, "well within another lease")
	require.NoError(t, h.Unlock())
}

func TestKilledWaitersDoNotBlockTheQueue(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	a, c := open(t, manager.Config{}, server.URL()), open(t, manager.Config{}, server.URL())
	h := lock(t, a, "job")
	var doomed []process
	for range 3 {
		doomed = append(doomed, startProcess(t, "waiters", server.URL(), ""))
	}
	eventually(t, "they queue", func() bool { return status(t, a, "job").WaitingProcesses == 3 })
	waiter := goLock(t.Context(), c, "job")
	eventually(t, "it queues behind them", func() bool { return status(t, a, "job").WaitingProcesses == 4 })
	for _, p := range doomed {
		p.kill(t)
	}
	require.NoError(t, h.Unlock())
	require.NoError(t, granted(t, waiter).Unlock())
	awaitClean(t, server, a, c)
}
