package overlap

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// A Log is the path of a file to which holders append a line as they enter and as they leave. The
// kernel orders the lines. It is for an exclusive lock.
type Log string

// A Visit is one hold, as a [Log] has it.
type Visit struct {
	Who   string // one word that names the holder
	Token int64  // its fencing token, or 0
}

// NewLog returns an empty log, which is removed when the test ends.
func NewLog(t testing.TB) Log {
	t.Helper()
	path := filepath.Join(t.TempDir(), "visits")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	return Log(path)
}

// Record is the critical section. It calls stay between its two lines, to give an intruder a chance.
func (l Log) Record(v Visit, stay func()) error {
	file, err := os.OpenFile(string(l), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, enterErr := fmt.Fprintln(file, "enter", v.Who, v.Token)
	stay()
	_, leaveErr := fmt.Fprintln(file, "leave", v.Who, v.Token)
	return errors.Join(enterErr, leaveErr, file.Close())
}

// Visits returns the finished visits in order, or an error if two overlapped.
func (l Log) Visits() ([]Visit, error) {
	text, err := os.ReadFile(string(l))
	if err != nil {
		return nil, err
	}
	lines := bytes.Split(text, []byte("\n"))
	var visits []Visit
	for ; len(lines) > 2; lines = lines[2:] { // the last line is empty, or still being written
		var in, out Visit
		_, err := fmt.Sscanf(string(lines[0])+" "+string(lines[1]), "enter %s %d leave %s %d",
			&in.Who, &in.Token, &out.Who, &out.Token)
		if err != nil || in != out {
			return nil, fmt.Errorf("two holders at once: %q, then %q", lines[0], lines[1])
		}
		visits = append(visits, in)
	}
	return visits, nil
}
