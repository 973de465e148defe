// Actorlock lists, shows, watches and breaks locks, and runs a command under one.
//
//	export REDIS_URL=redis://localhost:6379
//	actorlock list order:
//	actorlock run -wait 0 nightly-report -- ./report.sh
//
// "actorlock -h" prints the flags and the exit statuses.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/supervisor"
)

// The code starts at execute, below. Its files are:
//
//	request.go, flags.go, usage.txt   the command line
//	connect.go                        the manager, and the files with its credentials
//	inspect.go, break.go, run.go      the verbs: list, show and watch; break; run
//	describe.go, text.go, json.go     what the verbs print: phrases, tables and JSON
//	exit.go                           how an error becomes an exit status
//	internal/supervisor               the processes of a job, for run
//	internal/exit                     the statuses and error lines, which the supervisor needs too

// closeTimeout is how long a release that Redis has not taken may delay the exit.
const closeTimeout = 2 * time.Second

func main() {
	supervisor.ServeAsHelper()
	finish(execute(os.Args[1:]))
}

// execute does what the arguments ask. It returns an exit status, or an error that implies one.
func execute(args []string) (int, error) {
	r, err := parse(args, os.Getenv)
	if errors.Is(err, flag.ErrHelp) {
		_, err = fmt.Print(usage)
		return 0, err
	}
	if err != nil {
		return 0, usageError(err)
	}
	m, err := open(r)
	if err != nil {
		return 0, err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		_ = m.Close(ctx) // it fails only for a release, which run has reported
	}()

	ctx := context.Background()
	switch r.verb {
	case "list":
		return 0, list(ctx, m, r)
	case "show":
		return 0, show(ctx, m, r)
	case "watch":
		return 0, watch(ctx, m, r)
	case "break":
		return 0, breakLock(ctx, m, r)
	default:
		return run(ctx, m, r)
	}
}
