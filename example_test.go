package actorlock_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/manager"
)

// redis stands in for your server, so that the examples run anywhere.
func redis() *miniredis.Miniredis {
	server := must(miniredis.Run())
	server.ClockTTL(true)
	return server
}

// process returns the manager that one process of a service would have.
func process(server *miniredis.Miniredis, cfg manager.Config) (m *manager.Manager, exit func()) {
	cfg.Logger = slog.New(slog.DiscardHandler)
	m = must(manager.Open(server.Addr(), cfg))
	return m, func() { check(m.Close(context.Background())) }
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

func Example() {
	server := redis()
	defer server.Close()
	ctx, url := context.Background(), server.Addr()

	m, err := manager.Open(url, manager.Config{})
	if err != nil {
		log.Panic(err)
	}
	err = m.Do(ctx, "stock:42", func(ctx context.Context) error {
		fmt.Println("nobody else is here") // ctx ends if the lock is lost
		return nil
	}, manager.WithWait(5*time.Second))
	fmt.Println(err, m.Close(ctx))
	// Output:
	// nobody else is here
	// <nil> <nil>
}

// Each error says what the client should do next.
func Example_httpHandler() {
	server := redis()
	m, exit := process(server, manager.Config{MaxWaiters: 1, Timeout: time.Second})
	defer exit()

	checkout := func(w http.ResponseWriter, r *http.Request) {
		err := m.Do(r.Context(), "cart:"+r.FormValue("cart"), func(context.Context) error {
			return nil // charge the card
		}, manager.WithWait(500*time.Millisecond))
		switch {
		case err == nil:
			w.WriteHeader(http.StatusOK)
		case errors.Is(err, manager.ErrNotAcquired):
			w.WriteHeader(http.StatusConflict)
		case errors.Is(err, manager.ErrQueueFull):
			w.WriteHeader(http.StatusTooManyRequests)
		case errors.Is(err, manager.ErrUnavailable), errors.Is(err, manager.ErrClosed):
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			w.WriteHeader(http.StatusInternalServerError)
		}
	}
	request := func(situation string) {
		w := httptest.NewRecorder()
		checkout(w, httptest.NewRequest(http.MethodPost, "/checkout?cart=7", nil))
		fmt.Println(situation, w.Code)
	}

	request("free:")

	held := must(m.Lock(context.Background(), "cart:7"))
	request("held:")

	var waiter sync.WaitGroup
	waiter.Go(func() { check(must(m.Lock(context.Background(), "cart:7")).Unlock()) })
	for m.Stats().Waiters == 0 {
		time.Sleep(time.Millisecond)
	}
	request("crowded:")
	check(held.Unlock())
	waiter.Wait()

	server.Close()
	request("no Redis:")
	// Output:
	// free: 200
	// held: 409
	// crowded: 429
	// no Redis: 503
}

// LockAll takes both accounts in a safe order. The nested calls get the hold's
// context, so they enter locks that are already held.
func Example_lockAll() {
	server := redis()
	defer server.Close()
	m, exit := process(server, manager.Config{})
	defer exit()
	balances := map[string]int{"account:1": 100, "account:2": 100}

	add := func(ctx context.Context, account string, amount int) error {
		return m.Do(ctx, account, func(context.Context) error {
			balances[account] += amount
			return nil
		})
	}
	transfer := func(ctx context.Context, from, to string, amount int) (err error) {
		h, err := m.LockAll(ctx, []string{from, to})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, h.Unlock()) }()
		if err := add(h.Context(), from, -amount); err != nil {
			return err
		}
		return add(h.Context(), to, amount)
	}

	var transfers sync.WaitGroup
	for range 10 {
		transfers.Go(func() { check(transfer(context.Background(), "account:1", "account:2", 3)) })
		transfers.Go(func() { check(transfer(context.Background(), "account:2", "account:1", 1)) })
	}
	transfers.Wait()
	fmt.Println(balances)
	// Output: map[account:1:80 account:2:120]
}

// Every process's scheduler fires, but not at the same instant. The minimum hold
// keeps the late ones out. Make it longer than their clocks differ, and shorter
// than the job's period.
func Example_runOnce() {
	server := redis()
	defer server.Close()

	for i := range 3 {
		m, exit := process(server, manager.Config{})
		err := m.Do(context.Background(), "hourly-report", func(context.Context) error {
			fmt.Println("process", i, "sends the report")
			return nil
		}, manager.WithWait(0), manager.WithMinHold(10*time.Minute))
		if errors.Is(err, manager.ErrNotAcquired) {
			fmt.Println("process", i, "skips it")
		} else {
			check(err)
		}
		exit()
	}
	// Output:
	// process 0 sends the report
	// process 1 skips it
	// process 2 skips it
}

// No lease can stop a process that wakes from a pause and writes. The store can,
// if it remembers the highest token. In SQL:
//
//	UPDATE doc SET body = $1, fence = $2 WHERE id = $3 AND fence <= $2
func Example_fencedWrite() {
	server := redis()
	defer server.Close()
	a, exitA := process(server, manager.Config{})
	defer exitA()
	b, exitB := process(server, manager.Config{})
	defer exitB()

	var body string
	var highest int64
	write := func(token int64, text string) error {
		if token < highest {
			return errors.New("refused: a later holder has been here")
		}
		body, highest = text, token
		return nil
	}

	paused := must(a.Lock(context.Background(), "doc", manager.WithFence(), manager.WithFixedLease(500*time.Millisecond)))
	// a is paused here, and its lease runs out.
	next := must(b.Lock(context.Background(), "doc", manager.WithFence()))
	fmt.Println(write(next.Fence(), "b's text"), next.Unlock())

	// a wakes, and goes on where it was.
	fmt.Println(write(paused.Fence(), "a's stale text"))
	fmt.Println(paused.Unlock())
	fmt.Println(body)
	// Output:
	// <nil> <nil>
	// refused: a later holder has been here
	// actorlock: unlock "doc": lock was lost
	// b's text
}

// Readers share a name, in any number of processes. The writer has it alone.
func Example_readWriteLock() {
	server := redis()
	defer server.Close()
	ctx := context.Background()
	a, exitA := process(server, manager.Config{})
	defer exitA()
	b, exitB := process(server, manager.Config{})
	defer exitB()

	first := must(a.Lock(ctx, "config", manager.WithShared()))
	second := must(b.Lock(ctx, "config", manager.WithShared()))
	fmt.Println("processes reading:", must(a.Status(ctx, "config")).Sharers)

	_, err := a.TryLock(ctx, "config")
	fmt.Println("a writer is kept out:", errors.Is(err, manager.ErrNotAcquired))
	check(first.Unlock())
	check(second.Unlock())

	writer := must(a.Lock(ctx, "config"))
	_, err = b.TryLock(ctx, "config", manager.WithShared())
	fmt.Println("a reader is kept out:", errors.Is(err, manager.ErrNotAcquired))
	check(writer.Unlock())
	// Output:
	// processes reading: 2
	// a writer is kept out: true
	// a reader is kept out: true
}

// A vendor allows three calls at a time from the whole fleet, and an export counts as two.
func Example_semaphore() {
	server := redis()
	defer server.Close()
	ctx, limit := context.Background(), manager.WithLimit(3)
	a, exitA := process(server, manager.Config{})
	defer exitA()
	b, exitB := process(server, manager.Config{})
	defer exitB()

	export := must(a.Lock(ctx, "vendor", limit, manager.WithWeight(2)))
	lookup := must(b.Lock(ctx, "vendor", limit))
	fmt.Println("permits in use:", must(b.Status(ctx, "vendor")).Permits)

	call := func(context.Context) error { return nil }
	err := b.Do(ctx, "vendor", call, limit, manager.WithWait(0))
	fmt.Println("a third call is kept out:", errors.Is(err, manager.ErrNotAcquired))
	check(export.Unlock())
	fmt.Println(b.Do(ctx, "vendor", call, limit, manager.WithWait(0)))
	check(lookup.Unlock())
	// Output:
	// permits in use: 3
	// a third call is kept out: true
	// <nil>
}

// A web request takes the lock, and a queue worker finishes the job. Nobody gets in between.
func Example_transferAndResume() {
	server := redis()
	defer server.Close()
	ctx := context.Background()
	web, exitWeb := process(server, manager.Config{})
	defer exitWeb()
	worker, exitWorker := process(server, manager.Config{})
	defer exitWorker()

	h := must(web.Lock(ctx, "order:42"))
	ticket := must(h.Transfer(ctx, time.Minute)) // send it along with the job

	_, err := worker.TryLock(ctx, "order:42")
	fmt.Println("without the ticket, it is taken:", errors.Is(err, manager.ErrNotAcquired))

	h = must(worker.Resume(ctx, "order:42", ticket))
	fmt.Println("with the ticket:", h.Err())
	check(h.Unlock())

	_, err = worker.Resume(ctx, "order:42", ticket) // the queue has delivered the job twice
	fmt.Println("a second time, it is lost:", errors.Is(err, manager.ErrLost))
	// Output:
	// without the ticket, it is taken: true
	// with the ticket: <nil>
	// a second time, it is lost: true
}

// One caller fills a cache, and the rest wait for it: singleflight for a fleet.
// They wait as readers, so that they then read side by side and not one by one.
func Example_computeOnce() {
	server := redis()
	defer server.Close()
	var cache atomic.Pointer[string] // stands in for one that all processes share
	var computed, served atomic.Int32

	get := func(ctx context.Context, m *manager.Manager) (*string, error) {
		value := cache.Load()
		if value != nil {
			return value, nil
		}
		read := func(context.Context) error { value = cache.Load(); return nil }
		fill := func(context.Context) error {
			if value = cache.Load(); value == nil { // or another caller has just done it
				computed.Add(1)
				time.Sleep(50 * time.Millisecond)
				value = new("the report")
				cache.Store(value)
			}
			return nil
		}

		err := m.Do(ctx, "report", fill, manager.WithWait(0))
		if errors.Is(err, manager.ErrNotAcquired) {
			err = m.Do(ctx, "report", read, manager.WithShared())
		}
		if err == nil && value == nil { // the caller that was filling it has failed
			err = m.Do(ctx, "report", fill)
		}
		return value, err
	}

	var callers sync.WaitGroup
	for range 3 {
		m, exit := process(server, manager.Config{})
		defer exit()
		for range 200 {
			callers.Go(func() {
				if *must(get(context.Background(), m)) == "the report" {
					served.Add(1)
				}
			})
		}
	}
	callers.Wait()
	fmt.Println("computed:", computed.Load(), "served:", served.Load())
	// Output: computed: 1 served: 600
}

// A stalled upload gives way as soon as its retry waits, in whichever process.
func Example_yieldWhenWanted() {
	server := redis()
	defer server.Close()
	ctx := context.Background()
	a, exitA := process(server, manager.Config{})
	defer exitA()
	b, exitB := process(server, manager.Config{})
	defer exitB()

	upload := must(a.Lock(ctx, "upload:7"))
	var stalled sync.WaitGroup
	stalled.Go(func() {
		select {
		case <-upload.Wanted():
			fmt.Println("the first upload saves its offset, and yields")
		case <-upload.Context().Done(): // the lock was lost
		}
		check(upload.Unlock())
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

// A Locker is what some other library asks for.
type Locker interface {
	Lock(ctx context.Context) error
	Unlock() error
}

type namedLock struct {
	m    *manager.Manager
	name string
	hold atomic.Pointer[manager.Hold]
}

func (l *namedLock) Lock(ctx context.Context) error {
	h, err := l.m.Lock(ctx, l.name, manager.WithDetached())
	if err == nil {
		l.hold.Store(h)
	}
	return err
}

// Unlock is ErrInvalid if the lock is not held, since that is what a nil Hold says.
func (l *namedLock) Unlock() error { return l.hold.Swap(nil).Unlock() }

// Many callers of such an interface cancel ctx as soon as Lock returns. With
// WithDetached that ends only the wait, and not the hold's context.
func Example_adapter() {
	server := redis()
	defer server.Close()
	m, exit := process(server, manager.Config{})
	defer exit()
	adapter := &namedLock{m: m, name: "upload:7"}
	var locker Locker = adapter

	ctx, cancel := context.WithCancel(context.Background())
	check(locker.Lock(ctx))
	cancel()
	fmt.Println("work can go on:", adapter.hold.Load().Context().Err() == nil)
	fmt.Println(locker.Unlock())
	fmt.Println("a second Unlock is refused:", errors.Is(locker.Unlock(), manager.ErrInvalid))
	// Output:
	// work can go on: true
	// <nil>
	// a second Unlock is refused: true
}

// setIfHeld checks and writes in one step. The lock's field shows that the process
// holds it now, and the token tells that process's holds apart.
var setIfHeld = rueidis.NewLuaScript(`
	local lock, data, process, token, value = KEYS[1], KEYS[2], ARGV[1], ARGV[2], ARGV[3]
	local holder = string.match(redis.call('HKEYS', lock)[1] or '', '^(.*):%d+$')
	if holder ~= process or tonumber(token) < tonumber(redis.call('HGET', data, 'fence') or 0) then
		return 0
	end
	redis.call('HSET', data, 'value', value, 'fence', token)
	return 1`)

// Data that lives beside its lock can refuse a stale holder, even before the next
// has written. The braces keep both keys in one Cluster slot. Redlock has no one
// server to ask, so there use the token alone, as in the fenced write.
func Example_writeOnlyWhileHeld() {
	server := redis()
	defer server.Close()
	ctx := context.Background()
	client := must(rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{server.Addr()}, DisableCache: true}))
	defer client.Close()
	a, exitA := process(server, manager.Config{})
	defer exitA()
	b, exitB := process(server, manager.Config{})
	defer exitB()

	write := func(m *manager.Manager, h *manager.Hold, value string) bool {
		keys := []string{h.Name(), "{doc:7}:data"} // with Config.Prefix, if there is one, before the name
		return must(setIfHeld.Exec(ctx, client, keys, []string{m.Stats().Process, strconv.FormatInt(h.Fence(), 10), value}).AsBool())
	}

	paused := must(a.Lock(ctx, "{doc:7}", manager.WithFence(), manager.WithFixedLease(300*time.Millisecond)))
	next := must(b.Lock(ctx, "{doc:7}", manager.WithFence())) // once a's lease has run out
	fmt.Println("the paused holder writes:", write(a, paused, "stale"))
	fmt.Println("the current holder writes:", write(b, next, "fresh"))
	check(next.Unlock())
	fmt.Println("it writes after Unlock:", write(b, next, "late"))
	fmt.Println(server.HGet("{doc:7}:data", "value"))
	// Output:
	// the paused holder writes: false
	// the current holder writes: true
	// it writes after Unlock: false
	// fresh
}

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
