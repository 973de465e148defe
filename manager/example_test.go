package manager_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/actorlock/actorlock/manager"
)

// A demo stands in for your Redis and your fleet, so that the examples run anywhere.
type demo struct {
	redis    *miniredis.Miniredis
	managers []*manager.Manager
}

func startDemo() *demo {
	redis := must(miniredis.Run())
	redis.ClockTTL(true)
	return &demo{redis: redis}
}

// NewProcess returns the manager that one more process of the service would have.
func (d *demo) NewProcess() *manager.Manager {
	m := must(manager.Open(d.redis.Addr(), manager.Config{
		Recheck: 100 * time.Millisecond, // a real Redis would tell Watch of a change at once
		Logger:  slog.New(slog.DiscardHandler),
	}))
	d.managers = append(d.managers, m)
	return m
}

func (d *demo) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	for _, m := range d.managers {
		check(m.Close(ctx))
	}
	d.redis.Close()
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func ExampleManager_Do() {
	demo := startDemo()
	defer demo.Stop()
	ctx, m := context.Background(), demo.NewProcess()

	sell := func(ctx context.Context) error {
		fmt.Println("nobody else is here") // pass ctx on: it ends if the lock is lost
		return nil
	}
	err := m.Do(ctx, "stock:42", sell, manager.WithWait(5*time.Second), manager.WithNote("order 7"))
	fmt.Println(err)
	// Output:
	// nobody else is here
	// <nil>
}

// Lock and Unlock do in two steps what Do does in one.
func ExampleManager_Lock() {
	demo := startDemo()
	defer demo.Stop()
	ctx, m := context.Background(), demo.NewProcess()

	sell := func(context.Context) error { return errors.New("sold out") }
	order := func() error {
		hold, err := m.Lock(ctx, "stock:42")
		if err != nil {
			return err
		}
		err = sell(hold.Context())
		return errors.Join(err, hold.Unlock())
	}
	fmt.Println(order())
	// Output: sold out
}

func ExampleManager_TryLock() {
	demo := startDemo()
	defer demo.Stop()
	ctx, a, b := context.Background(), demo.NewProcess(), demo.NewProcess()

	hold := must(a.TryLock(ctx, "import", manager.WithNote("prices.csv")))
	_, err := b.TryLock(ctx, "import")
	fmt.Println("it is taken:", errors.Is(err, manager.ErrNotAcquired))
	if refusal, ok := errors.AsType[*manager.Error](err); ok {
		fmt.Println("the holder's note:", refusal.Note)
	}
	check(hold.Unlock())
	// Output:
	// it is taken: true
	// the holder's note: prices.csv
}

// Transfers in both directions run at once, and never deadlock. The nested calls get the
// hold's context, so they enter locks that are already held.
func ExampleManager_LockAll() {
	demo := startDemo()
	defer demo.Stop()
	ctx, m := context.Background(), demo.NewProcess()
	balances := map[string]int{"account:1": 100, "account:2": 100}

	add := func(ctx context.Context, account string, amount int) error {
		return m.Do(ctx, account, func(context.Context) error {
			balances[account] += amount
			return nil
		})
	}
	transfer := func(from, to string, amount int) (err error) {
		hold, err := m.LockAll(ctx, []string{from, to})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, hold.Unlock()) }()
		if err := add(hold.Context(), from, -amount); err != nil {
			return err
		}
		return add(hold.Context(), to, amount)
	}

	var transfers sync.WaitGroup
	for range 10 {
		transfers.Go(func() { check(transfer("account:1", "account:2", 3)) })
		transfers.Go(func() { check(transfer("account:2", "account:1", 1)) })
	}
	transfers.Wait()
	fmt.Println(balances)
	// Output: map[account:1:80 account:2:120]
}

// Each process takes a worker id that no other has, and keeps it for as long as it runs.
func ExampleManager_LockAny() {
	demo := startDemo()
	defer demo.Stop()
	ctx, a, b, c := context.Background(), demo.NewProcess(), demo.NewProcess(), demo.NewProcess()

	ids := []string{"worker:0", "worker:1"}
	hold, err := a.LockAny(ctx, ids) // use hold.Name() until hold.Context() ends
	check(err)
	second := must(b.LockAny(ctx, ids))
	fmt.Println("the ids differ:", hold.Name() != second.Name())

	_, err = c.LockAny(ctx, ids, manager.WithWait(0))
	fmt.Println("none is left:", errors.Is(err, manager.ErrNotAcquired))

	go func() { check(hold.Unlock()) }()
	third := must(c.LockAny(ctx, ids))
	fmt.Println("the next to come free is taken:", third.Name() == hold.Name())
	check(errors.Join(second.Unlock(), third.Unlock()))
	// Output:
	// the ids differ: true
	// none is left: true
	// the next to come free is taken: true
}

// A Locker fits another library's interface, whose Unlock is given only a name.
func ExampleManager_Locker() {
	demo := startDemo()
	defer demo.Stop()
	ctx, m := context.Background(), demo.NewProcess()

	var locker interface {
		Lock(ctx context.Context, name string) error
		TryLock(ctx context.Context, name string) (bool, error)
		Unlock(ctx context.Context, name string) error
	} = m.Locker(manager.WithWait(time.Minute))

	check(locker.Lock(ctx, "upload:7"))
	fmt.Println("a second caller gets it:", must(locker.TryLock(ctx, "upload:7")))
	fmt.Println(locker.Unlock(ctx, "upload:7"))
	fmt.Println("a second Unlock is refused:", errors.Is(locker.Unlock(ctx, "upload:7"), manager.ErrInvalid))
	// Output:
	// a second caller gets it: false
	// <nil>
	// a second Unlock is refused: true
}

// The leader is whoever holds the lock, and its note is its address.
func ExampleManager_Watch() {
	demo := startDemo()
	defer demo.Stop()
	a, b, m := demo.NewProcess(), demo.NewProcess(), demo.NewProcess()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	leader := must(a.Lock(ctx, "leader", manager.WithNote("a:8080")))
	follow := func(address string) {
		fmt.Println("the leader is at", address)
		check(leader.Unlock())
		if address == "a:8080" {
			leader = must(b.Lock(ctx, "leader", manager.WithNote("b:8080")))
		} else {
			stop()
		}
	}

	for status, err := range m.Watch(ctx, "leader") {
		if err != nil || !status.Locked {
			continue // Redis is away, or there is no leader just now
		}
		follow(status.Note)
	}
	// Output:
	// the leader is at a:8080
	// the leader is at b:8080
}

// An operator finds a lock that is stuck, and breaks it.
func ExampleManager_Revoke() {
	demo := startDemo()
	defer demo.Stop()
	ctx, service, operator := context.Background(), demo.NewProcess(), demo.NewProcess()
	stuck := must(service.Lock(ctx, "order:42", manager.WithNote("checkout")))

	for lock, err := range operator.List(ctx, "order:") {
		check(err)
		fmt.Println(lock.Name, "is held for", lock.Note)
		fmt.Println("removed:", must(operator.Revoke(ctx, lock.Name, lock.Owner)))
	}
	<-stuck.Context().Done()
	fmt.Println(stuck.Unlock())
	// Output:
	// order:42 is held for checkout
	// removed: true
	// actorlock: unlock "order:42": lock was lost
}

// A call enters the lock again if its context comes from the hold.
func ExampleHold_Context() {
	demo := startDemo()
	defer demo.Stop()
	ctx, m := context.Background(), demo.NewProcess()

	sell := func(context.Context) error {
		fmt.Println("inside, with one grant from Redis:", m.Stats().RedisGrants == 1)
		return nil
	}
	err := m.Do(ctx, "stock:42", func(ctx context.Context) error {
		return m.Do(ctx, "stock:42", sell) // enters again
	})
	check(err)
	// Output: inside, with one grant from Redis: true
}

// A goroutine that must wait for the lock like anyone else starts from Detach. Neither
// context.WithoutCancel nor WithDetached does that: with those it runs beside the holder.
func ExampleDetach() {
	demo := startDemo()
	defer demo.Stop()
	ctx, m := context.Background(), demo.NewProcess()

	try := func(ctx context.Context, opts ...manager.Option) {
		hold, err := m.TryLock(ctx, "stock:42", opts...)
		if errors.Is(err, manager.ErrNotAcquired) {
			fmt.Println("is kept out")
			return
		}
		fmt.Println("runs beside the holder")
		check(hold.Unlock())
	}
	err := m.Do(ctx, "stock:42", func(ctx context.Context) error {
		try(ctx)                         // runs beside the holder
		try(context.WithoutCancel(ctx))  // runs beside the holder
		try(ctx, manager.WithDetached()) // runs beside the holder
		try(manager.Detach(ctx))         // is kept out
		return nil
	})
	check(err)
	// Output:
	// runs beside the holder
	// runs beside the holder
	// runs beside the holder
	// is kept out
}

// A fixed lease is never renewed, so work that needs longer asks for more.
func ExampleHold_Extend() {
	demo := startDemo()
	defer demo.Stop()
	ctx, m := context.Background(), demo.NewProcess()

	hold, err := m.Lock(ctx, "export", manager.WithFixedLease(time.Minute))
	check(err)
	err = hold.Extend(ctx, time.Hour) // it now lasts an hour from this moment
	check(err)
	fmt.Println("hours left:", time.Until(hold.Deadline()).Round(time.Hour).Hours())
	check(hold.Unlock())
	// Output: hours left: 1
}

// A web request takes the lock, and a queue's worker finishes the job. Nobody gets in between.
func ExampleHold_Transfer() {
	demo := startDemo()
	defer demo.Stop()
	ctx, web, worker := context.Background(), demo.NewProcess(), demo.NewProcess()

	hold := must(web.Lock(ctx, "order:42"))
	ticket, err := hold.Transfer(ctx, time.Minute) // send the ticket along with the job
	check(err)

	_, err = worker.TryLock(ctx, "order:42")
	fmt.Println("without the ticket, it is taken:", errors.Is(err, manager.ErrNotAcquired))

	hold, err = worker.Resume(ctx, "order:42", ticket) // in another process, within that minute
	fmt.Println("with the ticket:", err)
	check(hold.Unlock())

	_, err = worker.Resume(ctx, "order:42", ticket) // the queue has delivered the job twice
	fmt.Println("a second time, it is lost:", errors.Is(err, manager.ErrLost))
	// Output:
	// without the ticket, it is taken: true
	// with the ticket: <nil>
	// a second time, it is lost: true
}

// A stalled upload gives way as soon as its retry waits, in whichever process.
func ExampleHold_Wanted() {
	demo := startDemo()
	defer demo.Stop()
	ctx, a, b := context.Background(), demo.NewProcess(), demo.NewProcess()

	upload := must(a.Lock(ctx, "upload:7"))
	var stalled sync.WaitGroup
	stalled.Go(func() {
		select {
		case <-upload.Wanted():
			fmt.Println("the first upload saves its offset, and yields")
		case <-upload.Context().Done(): // the lock was lost
		}
		err := upload.Unlock()
		check(err)
	})

	check(b.Do(ctx, "upload:7", func(context.Context) error {
		fmt.Println("the retry goes on from there")
		return nil
	}))
	stalled.Wait()
	// Output:
	// the first upload saves its offset, and yields
	// the retry goes on from there
}

// The request ends, and the hold goes on.
func ExampleWithDetached() {
	demo := startDemo()
	defer demo.Stop()
	m := demo.NewProcess()

	ctx, endRequest := context.WithCancel(context.Background())
	hold, err := m.Lock(ctx, "upload:7", manager.WithDetached()) // ctx limits only the wait
	check(err)
	endRequest()
	fmt.Println("the work can go on:", hold.Context().Err() == nil)
	check(hold.Unlock())
	// Output: the work can go on: true
}

// Readers share a name, in any number of processes. The writer has it alone.
func ExampleWithShared() {
	demo := startDemo()
	defer demo.Stop()
	ctx, m, other := context.Background(), demo.NewProcess(), demo.NewProcess()

	reader := must(other.Lock(ctx, "config", manager.WithShared()))
	read := func(ctx context.Context) error {
		fmt.Println("processes reading:", must(m.Status(ctx, "config")).Sharers)
		return reader.Unlock()
	}
	write := func(ctx context.Context) error {
		_, err := other.TryLock(ctx, "config", manager.WithShared())
		fmt.Println("a reader is kept out:", errors.Is(err, manager.ErrNotAcquired))
		return nil
	}

	err := m.Do(ctx, "config", read, manager.WithShared()) // beside other readers
	check(err)
	err = m.Do(ctx, "config", write) // alone
	check(err)
	// Output:
	// processes reading: 2
	// a reader is kept out: true
}

// A vendor allows ten calls at a time from the whole fleet, and an export counts as four.
func ExampleWithLimit() {
	demo := startDemo()
	defer demo.Stop()
	ctx, m, other := context.Background(), demo.NewProcess(), demo.NewProcess()

	busy := must(other.Lock(ctx, "vendor", manager.WithLimit(10), manager.WithWeight(6)))
	call := func(ctx context.Context) error {
		fmt.Println("permits in use:", must(other.Status(ctx, "vendor")).Permits)
		return nil
	}
	export := func(ctx context.Context) error {
		_, err := other.TryLock(ctx, "vendor", manager.WithLimit(10))
		fmt.Println("one more call is kept out:", errors.Is(err, manager.ErrNotAcquired))
		return nil
	}

	err := m.Do(ctx, "vendor", call, manager.WithLimit(10)) // ten at a time, in all processes
	check(err)
	err = m.Do(ctx, "vendor", export, manager.WithLimit(10), manager.WithWeight(4)) // counts as four
	check(err)
	check(busy.Unlock())
	// Output:
	// permits in use: 7
	// one more call is kept out: true
}

// Every process's scheduler fires, but not at the same instant. The minimum hold keeps the
// late ones out. Make it longer than their clocks differ, and shorter than the job's period.
func ExampleWithMinHold() {
	demo := startDemo()
	defer demo.Stop()
	ctx := context.Background()

	for i := range 3 {
		m := demo.NewProcess()
		send := func(context.Context) error {
			fmt.Println("process", i, "sends the report")
			return nil
		}
		err := m.Do(ctx, "hourly-report", send, manager.WithWait(0), manager.WithMinHold(10*time.Minute))
		if errors.Is(err, manager.ErrNotAcquired) {
			fmt.Println("process", i, "skips it")
			continue
		}
		check(err)
	}
	// Output:
	// process 0 sends the report
	// process 1 skips it
	// process 2 skips it
}
