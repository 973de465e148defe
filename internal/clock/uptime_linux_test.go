package clock

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestANewClockWatchesForASuspend(t *testing.T) {
	require.Equal(t, Nap, New().CapWait(time.Hour))
}

// A goroutine that the scheduler knows to be in a system call may lose its processor.
func TestReadingUptimeKeepsTheProcessor(t *testing.T) {
	var over atomic.Bool
	var reader sync.WaitGroup
	defer reader.Wait()
	defer over.Store(true)
	reader.Go(func() {
		for !over.Load() {
			Uptime()
		}
	})

	stacks := make([]byte, 1<<16)
	for seen := 0; seen < 20; {
		runtime.Gosched()
		n := runtime.Stack(stacks, true)
		for stack := range strings.SplitSeq(string(stacks[:n]), "\n\n") {
			if strings.Contains(stack, "systemUptime") {
				seen++
				state, _, _ := strings.Cut(stack, "\n")
				require.NotContains(t, state, "[syscall")
			}
		}
	}
}

// In a time namespace the kernel's clocks can stand as after a suspend: boot time alone is ahead.
func TestUptimeIsTheClockThatASuspendMoves(t *testing.T) {
	const inside, ahead = "ACTORLOCK_TEST_IN_TIME_NAMESPACE", 1000 * time.Hour
	if os.Getenv(inside) != "" {
		fmt.Println(int64(Uptime()))
		return
	}
	unshare := func(command ...string) *exec.Cmd {
		flags := []string{"--map-root-user", "--time", fmt.Sprint("--boottime=", int(ahead.Seconds())), "--fork"}
		return exec.Command("unshare", append(flags, command...)...)
	}
	if output, err := unshare("true").CombinedOutput(); err != nil {
		t.Skipf("no time namespace can be made: %v: %s", err, output)
	}
	child := unshare(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), inside+"=1")
	before := Uptime()
	output, err := child.Output()
	require.NoError(t, err)
	var theirs time.Duration
	_, err = fmt.Sscan(string(output), &theirs)
	require.NoError(t, err)
	require.Greater(t, theirs, before+ahead)
	require.Less(t, theirs, Uptime()+ahead)
}
