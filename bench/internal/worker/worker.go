package worker

import (
	"context"
	"fmt"
	"os"
	"strconv"

	"github.com/actorlock/actorlock/bench/internal/locks"
)

// Variable is set in the environment of a program that is started as a worker.
const Variable = "ACTORLOCK_BENCH_WORKER"

// Divert serves a job and exits if this process was started as a worker. Otherwise it returns.
func Divert() {
	if os.Getenv(Variable) == "" {
		return
	}
	driver := NewConn(os.Stdin, os.Stdout)
	var job Job
	err := driver.Decode(&job)
	if err == nil {
		err = serve(driver, job)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "worker %d of %s: %v\n", job.Process, job.Library, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// traffic is what passes through a worker's sockets. Calls are counted only if the job has a deadline.
type traffic struct {
	messages *locks.MessageCounter
	calls    *locks.CallCounter
}

func serve(driver Conn, job Job) error {
	library, err := locks.Find(job.Library)
	if err != nil {
		return err
	}
	settings := job.Settings()
	counted := traffic{new(locks.MessageCounter), new(locks.CallCounter)}
	settings.Messages = counted.messages
	if job.Deadline > 0 {
		counted.calls = locks.NewCallCounter(Names(job.Prefix, job.Names))
		settings.Calls = counted.calls
	}
	locker, err := library.Open(settings)
	if err != nil {
		return err
	}
	if err := prime(job, locker); err != nil {
		return err
	}
	if job.Keep > 0 {
		return keep(driver, job, locker)
	}
	if err := seatReaders(job, library, locker); err != nil {
		return err
	}
	if err := standBy(job, locker); err != nil {
		return err
	}
	result, err := contend(driver, job, locker, counted)
	if err == nil && job.Holders+job.Standing == 0 { // Close would wait for those
		err = locker.Close() // the driver removes the keys once it has an answer, so calls in flight must end first
	}
	if err != nil {
		return err
	}
	return driver.Encode(result)
}

// prime takes one lock, so that what a library does only on first use is not measured.
func prime(job Job, locker locks.Locker) error {
	held, err := locker.Lock(context.Background(), job.Prefix+"first."+strconv.Itoa(job.Process))
	if err != nil {
		return err
	}
	return held.Unlock()
}

// Names returns the first n names under a prefix.
func Names(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
	}
	return names
}
