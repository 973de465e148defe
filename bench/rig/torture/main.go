// Torture has separate processes contend for locks on real Redis servers while it injects faults,
// and then checks what they saw.
//
//	go -C bench run ./rig/torture
//	go -C bench run ./rig/torture -deployment cluster -duration 10m -seed 7
//
// A run fails if
//   - two exclusive holds of a name were valid at once, or its tokens did not rise (model.go),
//     unless Redis had just lost the key, and one of a few named reasons applies (excuse.go);
//   - a shared hold was valid beside an exclusive one, or the permits in use passed the limit
//     (crowd.go), with the same excuse;
//   - a counter behind a fence check lost an update (counter.go);
//   - a call ended in a way that the API rules out (visit.go);
//   - a server that is full, or evicts keys, cost a holder its lock (tenant.go);
//   - planned maintenance cost a holder its lock (visit.go), or stranded a name (stranded.go, errand.go);
//   - a restarted primary was locked on within the pause (deployment_restart.go);
//   - a stranger was sent a script (deployment_reused.go);
//   - a client stayed on a primary that was cut off (deployment_partition.go);
//   - a client exits by itself (fleet.go);
//   - once the faults have stopped, a client does not get every lock in every mode, or does not
//     close cleanly;
//   - a lease after that, Redis has any key but the fencing counters (leftovers.go).
//
// The control is the standalone run without the fence check. It fails unless it loses updates.
//
// The seed fixes the random choices, but not the timing. A failed run keeps its history and logs,
// and says where. The server binary is $ACTORLOCK_REDIS_SERVER, or else redis-server.
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// minDuration leaves the control time for several pauses.
const minDuration = 20 * time.Second

type settings struct {
	duration time.Duration
	seed     uint64
	keep     bool
}

func main() {
	command := supervise
	if os.Getenv(clientVariable) != "" {
		command = runClient
	}
	if err := command(); err != nil {
		fmt.Fprintln(os.Stderr, "torture:", err)
		os.Exit(1)
	}
}

func supervise() error {
	list := flag.String("deployment", allScenarios(), "what to run, side by side as far as the cores allow; a comma-separated `list`")
	var set settings
	flag.DurationVar(&set.duration, "duration", 45*time.Second, "how long to inject faults")
	flag.Uint64Var(&set.seed, "seed", 0, "seed of the faults and the workload (default: a random one)")
	flag.BoolVar(&set.keep, "keep", false, "keep the history and the log of a run that passes, too")
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case set.duration < minDuration:
		return fmt.Errorf("-duration is %v; the minimum is %v", set.duration, minDuration)
	case set.seed == 0:
		set.seed = rand.Uint64N(1e9) + 1
	}
	chosen, err := choose(*list)
	if err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Printf("seed %d, %v of faults\n", set.seed, set.duration)
	reports := make([]report, len(chosen))
	var running sync.WaitGroup
	// A scenario takes at most a quarter of a core. Starved of that, its calls time out for so long
	// that its waiters rightly give up.
	room := make(chan struct{}, 3*runtime.GOMAXPROCS(0)+1)
	for i, s := range chosen {
		room <- struct{}{}
		running.Go(func() {
			defer func() { <-room }()
			reports[i] = s.run(ctx, set)
		})
	}
	running.Wait()
	return publish(reports)
}

func choose(list string) ([]scenario, error) {
	var chosen []scenario
	for name := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == name })
		if i < 0 {
			return nil, fmt.Errorf("-deployment has %q; choose from %s", name, allScenarios())
		}
		chosen = append(chosen, scenarios[i])
	}
	return chosen, nil
}

func allScenarios() string {
	names := make([]string, len(scenarios))
	for i, s := range scenarios {
		names[i] = s.name
	}
	return strings.Join(names, ",")
}
