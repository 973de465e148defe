package histogram

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestQuantilesOfMergedRecorders(t *testing.T) {
	var halves [2]Recorder
	for i := range 1000 {
		halves[i/500].Record(time.Duration(i+1) * time.Millisecond)
	}
	counts := halves[0].Counts()
	counts.Add(halves[1].Counts())

	assert.InEpsilon(t, 500*time.Millisecond, counts.Quantile(0.5), 0.02)
	assert.InEpsilon(t, 990*time.Millisecond, counts.Quantile(0.99), 0.02)
	assert.InEpsilon(t, time.Second, counts.Quantile(1), 0.02)
}

func TestShortDurationsAreExact(t *testing.T) {
	var r Recorder
	r.Record(-5)
	r.Record(127)
	assert.Equal(t, Counts{0: 1, 127: 1}, r.Counts())
}
