// Package histogram records durations to within 2%, cheaply, and merges those of several processes.
package histogram

import (
	"maps"
	"math"
	"math/bits"
	"slices"
	"sync/atomic"
	"time"
)

// precision is how many leading bits of a duration are kept.
const precision = 7

// A Recorder is safe for concurrent use. The zero value is empty.
type Recorder struct {
	buckets [64][1 << precision]atomic.Int64 // by the number of bits dropped, and what is left
}

// Record counts d. A negative d counts as 0.
func (r *Recorder) Record(d time.Duration) {
	d = max(d, 0)
	dropped := max(bits.Len64(uint64(d))-precision, 0)
	r.buckets[dropped][d>>dropped].Add(1)
}

// Counts returns what has been recorded.
func (r *Recorder) Counts() Counts {
	counts := Counts{}
	for dropped := range r.buckets {
		for kept := range r.buckets[dropped] {
			if n := r.buckets[dropped][kept].Load(); n > 0 {
				counts[time.Duration(kept)<<dropped] = n
			}
		}
	}
	return counts
}

// Counts says how often each duration, rounded down, was seen.
type Counts map[time.Duration]int64

// Add merges other into c.
func (c Counts) Add(other Counts) {
	for d, n := range other {
		c[d] += n
	}
}

// Quantile returns the least duration that a share q of all do not exceed, or 0 if there are none.
func (c Counts) Quantile(q float64) time.Duration {
	var total int64
	for _, n := range c {
		total += n
	}
	rank := int64(math.Ceil(q * float64(total)))
	for _, d := range slices.Sorted(maps.Keys(c)) {
		if rank -= c[d]; rank <= 0 {
			return d
		}
	}
	return 0
}

// Mean returns 0 if there are none.
func (c Counts) Mean() time.Duration {
	var sum, total float64
	for d, n := range c {
		sum += float64(d) * float64(n)
		total += float64(n)
	}
	return time.Duration(sum / max(total, 1))
}
