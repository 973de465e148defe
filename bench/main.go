// Bench measures actorlock beside other Redis locks, in separate processes, on a real Redis.
//
//	go -C bench run .        # about a minute
//	go -C bench run . -page  # the tables of docs/benchmarks.md
//	go -C bench run . -h     # the flags, presets and libraries
//
// Progress goes to standard error, and Markdown to standard output. The exit status is 1 if a
// trial failed, the holders of one of our locks overlapped, or one was lost.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/actorlock/actorlock/bench/internal/trial"
	"github.com/actorlock/actorlock/bench/internal/worker"
)

func main() {
	worker.Divert()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	o, err := parseOptions(args, stdout)
	if err != nil {
		return err
	}
	if err := o.preparePaths(); err != nil {
		return err
	}
	rig, err := trial.Open(ctx, o.redis)
	if err != nil {
		return err
	}
	defer rig.Close()
	for _, s := range o.sections {
		if err := rig.Check(s.Workload); err != nil {
			return err
		}
	}

	r := newReport(o, rig.Server())
	err = runTrials(ctx, rig, o, stderr) // what was measured is reported even so
	markdown, writeCharts := r.Markdown, r.WriteCharts
	if o.page {
		markdown, writeCharts = r.Page, r.WriteFanOutCharts
	}
	_, errWrite := io.WriteString(stdout, markdown())
	err = errors.Join(err, errWrite)
	if o.json != "" {
		err = errors.Join(err, r.WriteJSON(o.json))
	}
	if o.charts != "" {
		err = errors.Join(err, writeCharts(o.charts))
	}
	if broken := r.Broken(); len(broken) > 0 {
		err = errors.Join(err, fmt.Errorf("holders overlapped or locks were lost: %s", strings.Join(broken, ", ")))
	}
	return err
}
