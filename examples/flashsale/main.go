// Flashsale sells a limited stock to thousands of buyers at once, under one lock.
//
// Each manager stands for one process of a service. Nothing but the lock keeps
// their buyers from selling the same item twice.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/actorlock/actorlock/manager"
)

const (
	processes = 4
	buyers    = 1000 // in each process
	items     = 2500
)

func main() {
	log.SetFlags(0)
	url := flag.String("redis", "", "`URL` of a Redis server (default: an embedded miniredis)")
	flag.Parse()
	if err := run(context.Background(), *url); err != nil {
		log.Fatal(err)
	}
}

// run holds the sale on the server at url, or on an embedded one if url is empty, and prints the result.
func run(ctx context.Context, url string) (err error) {
	if url == "" {
		embedded, err := miniredis.Run()
		if err != nil {
			return err
		}
		defer embedded.Close()
		url = embedded.Addr()
		fmt.Println("Using an embedded miniredis. For a real server, add -redis URL.")
	}

	managers := make([]*manager.Manager, processes)
	for i := range managers {
		m, openErr := manager.Open(url, manager.Config{Prefix: "flashsale:"})
		if openErr != nil {
			return openErr
		}
		defer func() { err = errors.Join(err, m.Close(ctx)) }()
		if err := m.Ping(ctx); err != nil {
			return err
		}
		managers[i] = m
	}

	began := time.Now()
	sold, err := sell(ctx, managers)
	if err != nil {
		return err
	}
	took := time.Since(began).Round(time.Millisecond)
	fmt.Printf("Sold %d of %d items to %d buyers in %v.\n", sold, items, processes*buyers, took)

	var calls, handoffs int64
	for _, m := range managers {
		stats := m.Stats()
		calls += stats.RedisCalls
		handoffs += stats.LocalHandoffs
	}
	fmt.Printf("That took %d Redis calls: %d buyers got the lock straight from the one before.\n", calls, handoffs)
	if sold != items {
		return fmt.Errorf("sold %d items out of a stock of %d", sold, items)
	}
	return nil
}

// sell lets all buyers try at once, and returns how many items they got.
func sell(ctx context.Context, managers []*manager.Manager) (int64, error) {
	var stock, sold atomic.Int64
	stock.Store(items)
	buy := func(context.Context) error {
		if left := stock.Load(); left > 0 {
			runtime.Gosched() // as a database would, between the read and the write
			stock.Store(left - 1)
			sold.Add(1)
		}
		return nil
	}

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var crowd sync.WaitGroup
	for range buyers {
		for _, m := range managers {
			crowd.Go(func() {
				if err := m.Do(ctx, "stock", buy); err != nil {
					fail(err)
				}
			})
		}
	}
	crowd.Wait()
	return sold.Load(), context.Cause(ctx)
}
