package actorlock_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/actorlock/actorlock/manager"
)

// campaign leads whenever it can, until ctx ends. So give it the context that ends
// when the process starts to shut down: it then steps down, or leaves the queue, and
// cannot win while the process drains its other work.
func campaign(ctx context.Context, m *manager.Manager, address string, lead func(context.Context) error) {
	for ctx.Err() == nil {
		err := m.Do(ctx, "leader", lead, manager.WithNote(address))
		if errors.Is(err, manager.ErrClosed) {
			return
		}
		select { // the lock was lost, or Redis is away
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}

// The leader is whoever holds the lock, and its note is its address. Followers watch it.
func Example_leaderElection() {
	server := redis()
	defer server.Close()
	ctx := context.Background()
	follower, exit := process(server, manager.Config{Recheck: 20 * time.Millisecond}) // a real Redis would tell it at once
	defer exit()

	var candidates sync.WaitGroup
	defer candidates.Wait()
	start := func(address string) (shutDown func()) {
		running, shutDown := context.WithCancel(ctx) // in a service, from signal.NotifyContext
		candidates.Go(func() {
			m, exit := process(server, manager.Config{})
			defer exit()
			campaign(running, m, address, func(ctx context.Context) error {
				<-ctx.Done() // lead until then
				return nil
			})
		})
		return shutDown
	}
	awaitRivals := func(n int) {
		for must(follower.Status(ctx, "leader")).WaitingProcesses != n {
			time.Sleep(time.Millisecond)
		}
	}

	shutDownA := start("a:8080")
	for s, err := range follower.Watch(ctx, "leader") {
		if err != nil || s.Note == "" {
			continue // Redis is away, or there is no leader just now
		}
		fmt.Println("the leader is at", s.Note)
		if s.Note != "a:8080" {
			break
		}
		shutDownB := start("b:8080")
		awaitRivals(1)
		defer start("c:8080")()
		awaitRivals(2)
		shutDownB() // it was next in line
		awaitRivals(1)
		shutDownA()
	}
	// Output:
	// the leader is at a:8080
	// the leader is at c:8080
}
