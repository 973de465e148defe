//go:build redisson

package redisson_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

// A topology is how Redisson is configured to connect.
type topology string

const (
	standalone       topology = "standalone"
	cluster          topology = "cluster"
	unshardedCluster topology = "cluster-unsharded" // shardedSubscriptionMode is OFF
)

// A jvm is a running testdata/Driver.java.
type jvm struct {
	commands io.WriteCloser
	logFile  string
	exited   chan struct{}
	noisy    bool // its log need not be empty

	mu      sync.Mutex
	replies map[string]chan string // by caller
}

// startJVM starts a driver with one Redisson client for each URL. The test fails
// if Redisson has logged a warning or an error by its end.
func startJVM(t *testing.T, classpath string, top topology, urls ...string) *jvm {
	t.Helper()
	j := &jvm{
		logFile: filepath.Join(t.TempDir(), "redisson.log"),
		exited:  make(chan struct{}),
		replies: map[string]chan string{},
	}
	log, err := os.Create(j.logFile)
	require.NoError(t, err)

	cmd := exec.Command("java", append([]string{
		"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", // these start sooner
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", classpath, "testdata/Driver.java", millis(shortLease), string(top),
	}, urls...)...)
	cmd.Stderr = log
	child, err := redistest.StartPipedChild(cmd)
	require.NoError(t, err)
	t.Cleanup(child.Close)
	j.commands = child.Input
	go j.route(child.Output)

	t.Cleanup(func() {
		defer time.AfterFunc(patience, child.Kill).Stop()
		assert.NoError(t, j.commands.Close())
		<-j.exited
		assert.NoError(t, child.Wait())
		assert.NoError(t, log.Close())
		if !j.noisy {
			assert.Empty(t, j.log(t), "Redisson's log")
		}
	})
	j.open(t, plain, "ready") // answered once the clients have connected
	return j
}

func (j *jvm) route(replies io.Reader) {
	defer close(j.exited)
	for lines := bufio.NewScanner(replies); lines.Scan(); {
		caller, reply, _ := strings.Cut(lines.Text(), "\t")
		j.mu.Lock()
		if waiting, ok := j.replies[caller]; ok { // the JVM, too, may write here
			waiting <- reply
		}
		j.mu.Unlock()
	}
}

// newCaller returns a function that calls methods, one at a time, on a new Java thread.
func (j *jvm) newCaller() func(method string, args ...string) (string, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	id, replies := strconv.Itoa(len(j.replies)), make(chan string, 1)
	j.replies[id] = replies

	return func(method string, args ...string) (string, error) {
		if _, err := fmt.Fprintln(j.commands, strings.Join(append([]string{id, method}, args...), "\t")); err != nil {
			return "", err
		}
		select {
		case reply := <-replies:
			outcome, result, _ := strings.Cut(reply, "\t")
			if outcome != "ok" {
				return "", errors.New(result)
			}
			return result, nil
		case <-j.exited:
			return "", fmt.Errorf("the JVM exited during %s", method)
		case <-time.After(patience):
			return "", fmt.Errorf("%s did not return within %v", method, patience)
		}
	}
}

func (j *jvm) log(t require.TestingT) string {
	log, err := os.ReadFile(j.logFile)
	require.NoError(t, err)
	return string(log)
}

func millis(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }
