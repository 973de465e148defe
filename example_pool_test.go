package actorlock_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/actorlock/actorlock/manager"
)

// Each process takes an id that no other has, and keeps it for as long as it runs.
func Example_workerID() {
	server := redis()
	defer server.Close()
	ctx, ids := context.Background(), []string{"worker:0", "worker:1"}
	a, exitA := process(server, manager.Config{})
	defer exitA()
	b, exitB := process(server, manager.Config{})
	defer exitB()
	c, exitC := process(server, manager.Config{})
	defer exitC()

	first := must(a.LockAny(ctx, ids)) // use first.Name() until first.Context() ends
	second := must(b.LockAny(ctx, ids))
	fmt.Println("the ids differ:", first.Name() != second.Name())

	_, err := c.LockAny(ctx, ids, manager.WithWait(0))
	fmt.Println("none is left:", errors.Is(err, manager.ErrNotAcquired))

	go func() { check(first.Unlock()) }()
	third := must(c.LockAny(ctx, ids))
	fmt.Println("the next to come free is taken:", third.Name() == first.Name())
	check(errors.Join(second.Unlock(), third.Unlock()))
	// Output:
	// the ids differ: true
	// none is left: true
	// the next to come free is taken: true
}
