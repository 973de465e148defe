package actors

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/actors/internal/lock"
)

// demand has waits of each age ask every so often for a second, and counts what each got.
func demand(r *earlyAskLimiter, from lock.Instant, every map[time.Duration]time.Duration) map[time.Duration]int {
	got := map[time.Duration]int{}
	for passed := time.Duration(0); passed < time.Second; passed += 10 * time.Microsecond {
		for age, period := range every {
			if passed%period == 0 && r.take(from+lock.Instant(passed), age) {
				got[age]++
			}
		}
	}
	return got
}

func TestNoSecondHasMoreThanAThousandEarlyAsks(t *testing.T) {
	got := demand(new(earlyAskLimiter), lock.Instant(time.Hour), map[time.Duration]time.Duration{0: 10 * time.Microsecond})
	require.InDelta(t, 995, got[0], 5)
}

func TestTheNewestWaitsGetTheirEarlyAsksFirst(t *testing.T) {
	const fresh, older, oldest = 5 * time.Millisecond, 200 * time.Millisecond, time.Minute
	r, every := new(earlyAskLimiter), map[time.Duration]time.Duration{fresh: 2 * time.Millisecond, older: 10 * time.Microsecond, oldest: 10 * time.Microsecond}
	demand(r, 0, every)
	got := demand(r, lock.Instant(time.Second), every)
	require.Equal(t, 500, got[fresh], "all that they ask for")
	require.InDelta(t, 400, got[older], 2, "the rest")
	require.Zero(t, got[oldest])
	require.True(t, r.take(lock.Instant(3*time.Second), oldest), "once there is enough")
}
