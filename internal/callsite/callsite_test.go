package callsite

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

type locker struct{}

//go:noinline
func (locker) lock() Site { return Record(1) }

//go:noinline
func (l locker) lockDeeper() Site { return l.inner() }

//go:noinline
func (locker) inner() Site { return Record(2) }

func inlined() Site { return Record(1) }

var methodValue = locker{}.lock

func thisLine() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprintf("%s:%d", file, line)
}

func linesOf(site Site) []string { return strings.Split(Text(site), " < ") }

func TestSiteStartsWithTheLineOfTheCall(t *testing.T) {
	var l locker
	require.Equal(t, thisLine(), linesOf(l.lock())[0])
	require.Equal(t, thisLine(), linesOf(l.lockDeeper())[0])
	require.Equal(t, thisLine(), linesOf(inlined())[0])
	require.Equal(t, thisLine(), linesOf(methodValue())[0])
}

func TestSiteReachesPastThreeLayers(t *testing.T) {
	adapter := func() Site { return inlined() }
	helper := func() Site { return adapter() }
	library := func() Site { return helper() }
	require.Equal(t, thisLine(), linesOf(library())[3])
}

// An adapter gets a wrapper from the compiler, which a go statement and a call both go through.
type adapter struct{ *sender }

type sender struct{ sites chan Site }

//go:noinline
func (s *sender) send() { s.sites <- Record(1) }

func TestGoStatementSpoilsNoOtherSite(t *testing.T) {
	sites := make(chan Site, 1)
	var wrapped interface{ send() } = adapter{&sender{sites}}
	send := wrapped.send
	for range 2 {
		go send()
		require.Equal(t, "a go statement", Text(<-sites))
		require.Equal(t, thisLine(), linesOf(func() Site { send(); return <-sites }())[0])
	}
}

func TestRecordAllocatesNothing(t *testing.T) {
	require.Zero(t, testing.AllocsPerRun(10, func() { locker{}.lock() }))
}
