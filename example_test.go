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
	return m, func() {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		check(m.Close(ctx))
	}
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
	sell := func(context.Context) error {
		fmt.Println("sold")
		return nil
	}

	run := func(ctx context.Context, url string) error {
		m, err := manager.Open(url, manager.Config{Prefix: "lock:"}) // a URL such as redis://localhost:6379
		if err != nil {
			return err
		}

		err = m.Do(ctx, "stock:42", func(ctx context.Context) error {
			return sell(ctx) // nobody else is here, and ctx ends if the lock is lost
		}, manager.WithWait(5*time.Second))

		closing, cancel := context.WithTimeout(context.Background(), 5*time.Second) // when the process exits
		defer cancel()
		return errors.Join(err, m.Close(closing))
	}
	fmt.Println(run(context.Background(), server.Addr()))
	// Output:
	// sold
	// <nil>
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

// An account stands in for a row in your database. Each method is one atomic statement there.
type account struct {
	balance int
	fence   int64 // the highest token that has read the row
}

var errFenced = errors.New("refused: a later holder has been here")

// read stamps the row with the token, which shuts out every earlier holder.
func (a *account) read(token int64) (balance int, err error) {
	if token < a.fence {
		return 0, errFenced
	}
	a.fence = token
	return a.balance, nil
}

// write succeeds only if the row still has the stamp of this holder's read.
func (a *account) write(token int64, balance int) error {
	if token != a.fence {
		return errFenced
	}
	a.balance = balance
	return nil
}

// No lease can stop a process that wakes from a pause and writes, but the store can. It must
// see the token at the read. If it saw it only at the write, it would accept a's deposit here,
// and b would then overwrite it. docs/fencing.md has the same in SQL.
func Example_fencedWrite() {
	server := redis()
	defer server.Close()
	ctx := context.Background()
	a, exitA := process(server, manager.Config{})
	defer exitA()
	b, exitB := process(server, manager.Config{})
	defer exitB()
	var row account

	paused := must(a.Lock(ctx, "account:7", manager.WithFence(), manager.WithFixedLease(500*time.Millisecond)))
	stale := must(row.read(paused.Fence()))
	// a is paused here, and its lease runs out.

	hold, err := b.Lock(ctx, "account:7", manager.WithFence())
	check(err)
	balance, err := row.read(hold.Fence())
	check(err)

	// a wakes between b's read and b's write, and goes on where it was.
	fmt.Println("a deposits 10:", row.write(paused.Fence(), stale+10))
	fmt.Println(paused.Unlock())

	err = row.write(hold.Fence(), balance+1)
	fmt.Println("b deposits 1:", errors.Join(err, hold.Unlock()))
	fmt.Println("the balance has every deposit that was accepted:", row.balance)
	// Output:
	// a deposits 10: refused: a later holder has been here
	// actorlock: unlock "account:7": lock was lost
	// b deposits 1: <nil>
	// the balance has every deposit that was accepted: 1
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
			value = cache.Load()
			if value == nil { // or another caller has just done it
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
