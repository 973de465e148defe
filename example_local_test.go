package actorlock_test

import (
	"context"
	"fmt"

	"github.com/alicebob/miniredis/v2"

	"github.com/actorlock/actorlock/manager"
)

// For local development, a program can start a Redis in its own memory. Its locks
// keep out no other process, so choose it on purpose, and never for a missing setting.
func Example_withoutRedis() {
	ctx, url := context.Background(), "memory" // from a flag

	if url == "memory" {
		server := must(miniredis.Run())
		defer server.Close()
		server.ClockTTL(true) // or no lease would ever end
		url = server.Addr()
	}
	m := must(manager.Open(url, manager.Config{}))
	defer func() { check(m.Close(ctx)) }()

	check(m.Do(ctx, "job", func(context.Context) error {
		fmt.Println("locked, with no server to install")
		return nil
	}))
	// Output: locked, with no server to install
}
