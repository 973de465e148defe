package clock

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A machine has an uptime that a test can move ahead of Go's clock.
type machine struct {
	booted time.Time
	slept  atomic.Int64 // a Duration
	looks  atomic.Int64 // at its uptime
}

func (m *machine) uptime() time.Duration {
	m.looks.Add(1)
	return time.Since(m.booted) + time.Duration(m.slept.Load())
}

// suspend takes the least running time after which a suspend must be found.
func (m *machine) suspend(d time.Duration) {
	m.slept.Add(int64(d))
	time.Sleep(compareEvery)
}

func TestEachSuspendIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &machine{booted: time.Now().Add(-time.Hour)}
		c := Following(m.uptime)
		first := c.Now()
		require.Positive(t, first)
		m.suspend(time.Minute)
		require.Equal(t, time.Minute+compareEvery, c.Now()-first)
		m.suspend(time.Second)
		require.Equal(t, time.Minute+time.Second+2*compareEvery, c.Now()-first)
		require.Equal(t, time.Minute+time.Second, c.Slept())
		require.Equal(t, time.Now(), c.TimeOf(c.Now()))
	})
}

func TestManyReadingsShareOneSystemCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &machine{booted: time.Now()}
		c := Following(m.uptime)
		m.looks.Store(0)
		for range 1000 {
			c.Now()
			time.Sleep(compareEvery / 100)
		}
		require.EqualValues(t, 10, m.looks.Load())
	})
}

func TestAPauseInAComparisonIsNoSuspendAndHidesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &machine{booted: time.Now()}
		var pause time.Duration
		c := Following(func() time.Duration {
			time.Sleep(pause)
			defer time.Sleep(pause)
			return m.uptime()
		})
		pause = time.Second
		c.Now()
		require.Zero(t, c.Slept())

		m.suspend(time.Second / 2)
		called := m.uptime()
		require.GreaterOrEqual(t, c.Now(), called)
		pause = 0
		c.Now()
		require.Equal(t, time.Second/2, c.Slept())
	})
}

func TestNoGoroutineMissesASuspendThatAnotherIsNoting(t *testing.T) {
	m := &machine{booted: time.Now()}
	c := Following(m.uptime)
	for range 200 {
		m.suspend(time.Hour)
		var readers sync.WaitGroup
		for range 4 {
			readers.Go(func() { assert.Greater(t, c.Now(), time.Duration(m.slept.Load())) })
		}
		readers.Wait()
	}
}

func TestABubbleHasItsOwnTimeAndNeedsNoNaps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New()
		first := c.Now()
		time.Sleep(time.Hour)
		require.Equal(t, time.Hour, c.Now()-first)
		require.Equal(t, time.Hour, c.CapWait(time.Hour))
	})
}
