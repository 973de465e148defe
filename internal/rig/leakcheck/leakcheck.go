// Package leakcheck fails a test binary that leaves goroutines behind.
package leakcheck

import (
	"flag"
	"testing"

	"go.uber.org/goleak"
)

// Main runs the tests, checks for leaks, and exits.
func Main(m *testing.M) {
	// Our tests mostly wait, so more can run at once than there are cores. The command line still wins.
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	// After a Cluster's layout has changed, rueidis sleeps for up to 5 s in these,
	// and its Close does not cut that short.
	const rueidis = "github.com/redis/rueidis."
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction(rueidis+"(*clusterClient)._refresh.func2"),
		goleak.IgnoreAnyFunction(rueidis+"(*clusterClient).redirectOrNew.func1"),
		goleak.IgnoreAnyFunction(rueidis+"(*call).DelayDo.func1"),
	)
}
