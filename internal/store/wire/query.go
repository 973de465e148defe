package wire

import (
	"strconv"

	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/scripts"
)

// scanCount is how many keys one SCAN looks at, which takes under a millisecond.
const scanCount = 1000

// A Form says which script or command answers a query. Only queries of one form share a call.
type Form uint8

// The forms.
const (
	NoQuery       Form = iota // a lock's own request
	AdminForm                 // admin.lua, for many locks
	TouchForm                 // TOUCH, for many keys
	PingForm                  // ping.lua
	ScanForm                  // SCAN
	EvictionsForm             // INFO stats
)

// TakesMany reports whether one call of this form can serve more than one key.
func (f Form) TakesMany() bool { return f == NoQuery || f == AdminForm || f == TouchForm }

// A Query is anything that is asked of Redis, other than a lock's own request.
type Query struct {
	// Key decides where the query goes: to the primary that serves this key.
	Key string
	// Form says what answers the query. It is never NoQuery.
	Form Form

	// Repeatable says that two such queries have the same effect and answer as one.
	Repeatable bool

	// Each of these is zero unless the query has the form that uses it.
	terms  adminTerms // AdminForm: what the script is to do
	match  string     // ScanForm: the pattern that keys must match
	number uint64     // ScanForm: the cursor. PingForm: how many replicas must confirm the ping.
}

// adminTerms is what the admin script is to do with one lock.
type adminTerms struct {
	op      string  // "status", "parties" or "remove"
	holder  string  // for remove: the owner whose lock is to be broken
	all     bool    // for remove: break the shares of the other owners too
	reading Reading // for status: how to read
}

// A Reading is a way to ask for the status of a lock.
type Reading struct {
	// Peek is for keys that may be anything, such as those that a SCAN finds. Every key that is
	// not one of actorlock's own locks is then reported as free.
	Peek bool
	// NoQueue leaves the key of the lock's queue out of the call, so the status shows nobody waiting.
	NoQueue bool
}

// Status reads a lock.
func Status(key string, how Reading) Query {
	return Query{Key: key, Form: AdminForm, Repeatable: true, terms: adminTerms{op: "status", reading: how}}
}

// Parties reads who has a lock, and who waits for it.
func Parties(key string) Query {
	return Query{Key: key, Form: AdminForm, Repeatable: true, terms: adminTerms{op: "parties"}}
}

// Remove breaks owner's lock or share. If all is set, it breaks the shares of the other owners too.
// It does nothing unless owner still has the lock.
func Remove(key, owner string, all bool) Query {
	return Query{Key: key, Form: AdminForm, terms: adminTerms{op: "remove", holder: owner, all: all}}
}

// Ping fails wherever a lock of key would fail, and leaves nothing in Redis.
func Ping(key string, replicas int) Query {
	return Query{Key: key, Form: PingForm, Repeatable: true, number: uint64(replicas)}
}

// Touch keeps key from looking idle to a server that evicts the least used.
func Touch(key string) Query { return Query{Key: key, Form: TouchForm} }

// Evictions asks the primary of key how many keys it has evicted.
func Evictions(key string) Query { return Query{Key: key, Form: EvictionsForm} }

// Scan asks the primary of key for the next few hashes whose names match a pattern.
func Scan(key, match string, cursor uint64) Query {
	return Query{Key: key, Form: ScanForm, match: match, number: cursor}
}

// Weight returns how many ordinary requests would keep Redis as busy as this query does.
func (q *Query) Weight() int {
	if q.Form == ScanForm {
		return link.CallSize
	}
	return 1
}

// EncodeQueries overwrites call with one call that carries all of queries. It reuses call's slices.
// The queries must all have one form, and there may be several only if that form TakesMany.
func (c Codec) EncodeQueries(call *link.Call, queries []*Query) {
	*call = link.Call{Keys: call.Keys[:0], Args: call.Args[:0]}
	first := queries[0]
	number := strconv.FormatUint(first.number, 10)
	switch first.Form {
	case AdminForm:
		c.encodeAdmin(call, queries)
	case TouchForm:
		call.Command = "TOUCH"
		for _, q := range queries {
			call.Keys = append(call.Keys, q.Key)
		}
	case PingForm:
		call.Script = scripts.Ping
		call.Keys = append(call.Keys, first.Key)
		call.Args = append(call.Args, number)
	case ScanForm:
		call.Command = "SCAN"
		call.Args = append(call.Args, number, "MATCH", first.match, "COUNT", strconv.Itoa(scanCount), "TYPE", "hash")
	case EvictionsForm:
		call.Command = "INFO"
		call.Args = append(call.Args, "stats")
	}
}

// encodeAdmin makes call one of the admin script. A query has no serial, so each is given 0.
func (c Codec) encodeAdmin(call *link.Call, queries []*Query) {
	w := c.begin(call, scripts.Admin)
	var buffer [256]byte
	for _, q := range queries {
		keys := 2 // the lock and its queue
		if q.terms.reading.NoQueue {
			keys = 1
		}
		t := terms(buffer[:0])
		t = t.text("op", q.terms.op)
		t = t.flag("peek", q.terms.reading.Peek)
		t = t.text("holder", q.terms.holder)
		t = t.flag("all", q.terms.all)
		w.add(q.Key, 0, nil, keys, t)
	}
}
