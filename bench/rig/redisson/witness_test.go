//go:build redisson

package redisson_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A witness is a file to which holders append a line as they enter and as they
// leave. The kernel orders the lines, so the proof owes nothing to Redis or to clocks.
type witness string

// A visit is one hold, as the witness saw it.
type visit struct {
	who   string // a Go process or a Java thread
	token int64
}

func (v visit) byJava() bool { return strings.HasPrefix(v.who, "java") }

func newWitness(t *testing.T) witness {
	path := filepath.Join(t.TempDir(), "witness")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	return witness(path)
}

// record is the critical section.
func (w witness) record(v visit) error {
	file, err := os.OpenFile(string(w), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, entered := fmt.Fprintln(file, "enter", v.who, v.token)
	time.Sleep(time.Millisecond) // room for an intruder
	_, left := fmt.Fprintln(file, "leave", v.who, v.token)
	return errors.Join(entered, left, file.Close())
}

// visits returns the finished visits in order, or an error if two overlapped.
func (w witness) visits() ([]visit, error) {
	text, err := os.ReadFile(string(w))
	if err != nil {
		return nil, err
	}
	lines := bytes.Split(text, []byte("\n"))
	var visits []visit
	for ; len(lines) > 2; lines = lines[2:] { // the last line is empty, or still being written
		var in, out visit
		_, err := fmt.Sscanf(string(lines[0])+" "+string(lines[1]), "enter %s %d leave %s %d",
			&in.who, &in.token, &out.who, &out.token)
		if err != nil || in != out {
			return nil, fmt.Errorf("two holders at once: %q, then %q", lines[0], lines[1])
		}
		visits = append(visits, in)
	}
	return visits, nil
}

// await waits until so many parties have each made so many visits, and the lock has
// crossed between Go and Java so many times. It fails as soon as two visits overlap,
// or once it has come no closer for a long time.
func (w witness) await(t *testing.T, parties, each, crossings int) {
	t.Helper()
	deadline, best := time.Now().Add(patience), 0
	for range time.Tick(20 * time.Millisecond) {
		visits, err := w.visits()
		require.NoError(t, err)
		counts, served, crossed := map[string]int{}, 0, 0
		for i, v := range visits {
			if counts[v.who]++; counts[v.who] == each {
				served++
			}
			if i > 0 && v.byJava() != visits[i-1].byJava() {
				crossed++
			}
		}
		if served >= parties && crossed >= crossings {
			return
		}
		if progress := served + min(crossed, crossings); progress > best {
			deadline, best = time.Now().Add(patience), progress
		}
		require.True(t, time.Now().Before(deadline), "only %d crossings; visits: %v", crossed, counts)
	}
}

func TestRedissonWitnessSeesAnOverlap(t *testing.T) {
	for _, text := range []string{
		"enter go0 0\nenter java0 0\n",
		"enter go0 0\nleave go0 0\nenter java0 0\nenter java1 0\nleave java1 0\nleave java0 0\n",
	} {
		w := newWitness(t)
		require.NoError(t, os.WriteFile(string(w), []byte(text), 0o600))
		_, err := w.visits()
		require.ErrorContains(t, err, "two holders at once")
	}
}
