package wire

import (
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/scripts"
)

func (c Codec) admin(t terms, keysEach int, locks ...string) (call link.Call) {
	w := c.begin(&call, scripts.Admin)
	for _, lock := range locks {
		w.add(lock, 0, nil, keysEach, t)
	}
	return call
}

// A Reading is a way to ask for the status of locks.
type Reading struct {
	// Peek is for keys that may be anything. It takes all but our own locks for free.
	Peek bool
	// NoQueue names no second key, and so finds nobody waiting.
	NoQueue bool
}

// Status returns the call that reads locks.
func (c Codec) Status(keys []string, how Reading) link.Call {
	keysEach := 2
	if how.NoQueue {
		keysEach = 1
	}
	return c.admin(terms{}.text("op", "status").flag("peek", how.Peek), keysEach, keys...)
}

// DecodeStatus calls each with the status of each of keys, or with why it has none.
func DecodeStatus(keys []string, result link.Result, each func(i int, status store.Status, err error)) {
	replies := read(result, len(keys))
	for i, key := range keys {
		r := replies.reply()
		status := store.Status{
			Key: key, Waiting: int(r.number()), Owner: r.text(), Note: r.note(),
			TTL: time.Duration(r.number()) * time.Millisecond, Sharers: int(r.number()), Permits: int(r.number()),
		}
		each(i, status, r.err)
	}
}

// Parties returns the call that reads who has a lock, and who waits for it.
func (c Codec) Parties(key string) link.Call { return c.admin(terms{}.text("op", "parties"), 2, key) }

// DecodeParties reads the reply to Parties.
func DecodeParties(result link.Result) (parties []store.Party, err error) {
	replies := read(result, 1)
	r := replies.reply()
	for r.more() {
		p := store.Party{Owner: r.text(), Permits: int(r.number()), Note: r.note()}
		if position := r.number(); position == 0 {
			p.Holds, p.Since = true, store.Granted(p.Owner)
		} else {
			p.Since = time.UnixMicro(position)
		}
		parties = append(parties, p)
	}
	slices.SortFunc(parties, store.Party.Compare)
	return parties, r.err
}

// Remove returns the call that breaks owner's lock, and with all the shares of the
// others too. It does nothing unless owner still has it.
func (c Codec) Remove(key, owner string, all bool) link.Call {
	return c.admin(terms{}.text("op", "remove").text("holder", owner).flag("all", all), 2, key)
}

// DecodeRemove reads the reply to Remove.
func DecodeRemove(result link.Result) (removal store.Removal, err error) {
	replies := read(result, 1)
	r := replies.reply()
	for removal.Unfinished = r.number() == 1; r.more(); {
		removal.Fields = append(removal.Fields, r.text())
	}
	removal.Found = len(removal.Fields) > 0 || result.Resent // a second copy does not find what the first has broken
	return removal, r.err
}
