package sender

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store"
)

func TestEveryClassGetsAShareOfAFlight(t *testing.T) {
	var q queue
	for range flightSize {
		for class := range store.Classes {
			q.push(&entry{class: class})
		}
	}
	var taken [store.Classes]int
	for _, e := range q.take(nil, flightSize, store.Checking) {
		taken[e.class]++
	}
	require.Equal(t, [...]int{flightSize - 3*classShare, classShare, classShare, classShare}, taken)
}
