package callsite

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

type locker struct{}

//go:noinline
func (locker) lock() uintptr { return Record(1) }

//go:noinline
func (l locker) lockDeeper() uintptr { return l.inner() }

//go:noinline
func (locker) inner() uintptr { return Record(2) }

func inlined() uintptr { return Record(1) }

var methodValue = locker{}.lock

func thisLine() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprintf("%s:%d", file, line)
}

func TestRecordGivesTheLineOfTheCallEveryTime(t *testing.T) {
	var l locker
	for range 3 {
		require.Equal(t, thisLine(), Text(l.lock()))
		require.Equal(t, thisLine(), Text(l.lockDeeper()))
		require.Equal(t, thisLine(), Text(inlined()))
		require.Equal(t, thisLine(), Text(methodValue()))
		require.Equal(t, thisLine(), Text(methodValue()))
	}
}

//go:noinline
func (locker) send(sites chan<- uintptr, _ string) { sites <- Record(1) }

func TestRecordGivesTheLineOfAGoStatement(t *testing.T) {
	if framePointer() == nil {
		t.Skip("there are no frame pointers")
	}
	sites, line := make(chan uintptr), ""
	here := func() string { _, file, n, _ := runtime.Caller(1); line = fmt.Sprintf("%s:%d", file, n); return line }
	for range 2 {
		go locker{}.send(sites, here())
		require.Equal(t, line, Text(<-sites))
	}
}

func TestAPlainCallIsConfirmed(t *testing.T) {
	if framePointer() == nil {
		t.Skip("there are no frame pointers")
	}
	site := locker{}.lockDeeper()
	require.Equal(t, site, slot(site).Load())
}
