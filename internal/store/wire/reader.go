package wire

import (
	"cmp"
	"errors"
	"strings"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/link"
)

var errShape = &errs.Fault{Err: errors.New("a script gave a reply of the wrong shape"), Lasting: true}

// errorOutcomes are the outcomes in call.lua that are errors. The others are those of package store.
var errorOutcomes = map[int64]error{
	6: errs.Invalidf("the key is data and not a lock: it has no expiry, or has fields that no lock has"),
	7: errs.Invalidf("the fencing counter is not a whole number below 2^53"),
	8: errs.Invalidf("4096 processes share the lock already, which is the limit"),
	9: errs.Invalidf("the key is neither actorlock's lock nor Redisson's, so it may be data; " +
		"look at it, and if it is a lock, revoke its owner (Revoke, or break -owner)"),
}

// A reader takes the parts of a reply in order. After its first error it gives zeros.
type reader struct {
	parts []rueidis.RedisMessage
	err   error
}

// read returns a reader of the reply to a call that has so many requests.
func read(result link.Result, requests int) reader {
	if result.Err != nil {
		return reader{err: result.Err}
	}
	r := open(&result.Message)
	if len(r.parts) != requests {
		return reader{err: errShape}
	}
	return r
}

// open returns a reader of an array, or one that has the error that message is instead.
func open(message *rueidis.RedisMessage) reader {
	if message.IsArray() {
		parts, _ := message.ToArray()
		return reader{parts: parts}
	}
	if err := message.Error(); err != nil && !rueidis.IsRedisNil(err) {
		return reader{err: link.Classify(err)}
	}
	n, _ := message.ToInt64()
	return reader{err: cmp.Or[error](errorOutcomes[n], errShape)}
}

func (r *reader) more() bool { return r.err == nil && len(r.parts) > 0 }

func (r *reader) next() (part *rueidis.RedisMessage) {
	if !r.more() {
		return new(rueidis.RedisMessage) // which is none of the three below
	}
	part, r.parts = &r.parts[0], r.parts[1:]
	return part
}

func (r *reader) check(err error) {
	if err != nil && r.err == nil {
		r.err = errShape
	}
}

func (r *reader) number() int64 {
	n, err := r.next().AsInt64()
	r.check(err)
	return n
}

func (r *reader) text() string {
	part := r.next()
	if !part.IsString() {
		r.check(errShape)
	}
	s, _ := part.ToString()
	return s
}

// note reads the value of an owner's field.
func (r *reader) note() string {
	if note, ok := strings.CutPrefix(r.text(), "note:"); ok {
		return note
	}
	return ""
}
