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

// TakesMany reports whether a call of this form can be for more than one key.
func (f Form) TakesMany() bool { return f == NoQuery || f == AdminForm || f == TouchForm }

// A Query is anything that is asked of Redis, other than a lock's own request.
type Query struct {
	Key  string // the query goes to the primary that serves it
	Form Form

	// Repeatable says that two such queries have the same effect and answer as one.
	Repeatable bool

	terms  adminTerms // of the admin script
	match  string     // of a SCAN
	number uint64     // a SCAN's cursor, or how many replicas must confirm a ping
}

// adminTerms is what the admin script is to do with one lock.
type adminTerms struct {
	op      string
	holder  string
	all     bool
	reading Reading
}

// A Reading is a way to ask for the status of a lock.
type Reading struct {
	// Peek is for keys that may be anything. It takes all but our own locks for free.
	Peek bool
	// NoQueue names no second key, and so finds nobody waiting.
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

// Remove breaks owner's lock, and with all the shares of the others too. It does
// nothing unless owner still has it.
func Remove(key, owner string, all bool) Query {
	return Query{Key: key, Form: AdminForm, terms: adminTerms{op: "remove", holder: owner, all: all}}
}

// Ping fails where a lock of key would, and leaves nothing.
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

// Weight says for how many requests the query keeps Redis busy.
func (q *Query) Weight() int {
	if q.Form == ScanForm {
		return link.CallSize
	}
	return 1
}

// EncodeQueries makes call one for all of queries, which have one form. It uses call's slices again.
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

func (c Codec) encodeAdmin(call *link.Call, queries []*Query) {
	w := c.begin(call, scripts.Admin)
	var buffer [256]byte
	for _, q := range queries {
		keys := 2
		if q.terms.reading.NoQueue {
			keys = 1
		}
		t := terms(buffer[:0]).text("op", q.terms.op).flag("peek", q.terms.reading.Peek)
		w.add(q.Key, 0, nil, keys, t.text("holder", q.terms.holder).flag("all", q.terms.all))
	}
}
