package actorlock_test

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/manager"
)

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
