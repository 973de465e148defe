package actors

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkOneMoreReader takes and releases a share beside other readers in the
// process. There is no turn, so each makes a call, which a stub answers.
func BenchmarkOneMoreReader(b *testing.B) {
	for _, fixed := range []bool{false, true} {
		for _, holders := range []int{100, 100_000} {
			b.Run(fmt.Sprintf("fixed=%v/holders=%d", fixed, holders), func(b *testing.B) {
				cfg := Config{Turn: -1, Lease: lease30, Recheck: time.Second, Timeout: time.Hour, MaxWaiters: holders}
				r := NewRegistry(stubStore{}, cfg, slog.New(slog.DiscardHandler), noKey)
				read := func() *Claim {
					c := newClaim()
					c.Shared, c.Fixed = true, fixed
					require.NoError(b, r.Claim("job", c))
					return c
				}
				crowd := make([]*Claim, holders)
				for i := range crowd {
					crowd[i] = read()
				}
				for _, c := range crowd {
					require.NoError(b, <-c.Answer())
				}
				for b.Loop() {
					c := read()
					require.NoError(b, <-c.Answer())
					require.NoError(b, release(c))
				}
				for _, c := range crowd {
					require.NoError(b, release(c))
				}
				require.NoError(b, r.Close(b.Context()))
			})
		}
	}
}
