package wire

import (
	"errors"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/link"
)

// errShape says that a reply is not of the form that its script or command gives.
var errShape = &errs.Fault{Err: errors.New("a script gave a reply of the wrong shape"), Lasting: true}

// errorOutcomes are the outcomes in call.lua that are errors. The others are those of package store.
var errorOutcomes = map[int64]error{
	6: errs.Invalidf("the key is data and not a lock: it has no expiry, or has fields that no lock has"),
	7: errs.Invalidf("the fencing counter is not a whole number below 2^53"),
	8: errs.Invalidf("4096 processes share the lock already, which is the limit"),
	9: errs.Invalidf("the key is neither actorlock's lock nor Redisson's, so it may be data; " +
		"look at it, and if it is a lock, revoke its owner (Revoke, or break -owner)"),
}

// A reader takes the parts of a reply in order. After its first error it gives zero values, so a
// caller can read all the parts and then check err once.
type reader struct {
	// parts are those that have not been read yet.
	parts []rueidis.RedisMessage
	// err is the first error, or nil. No later one replaces it.
	err error
}

// read returns a reader of the reply to a whole call, which must have one part for each of so many requests.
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

// open returns a reader of the parts of message. If message is no list, the reader has an error
// instead: Redis's own, one of errorOutcomes, or else errShape.
func open(message *rueidis.RedisMessage) reader {
	if message.IsArray() {
		parts, _ := message.ToArray()
		return reader{parts: parts}
	}
	if err := message.Error(); err != nil && !rueidis.IsRedisNil(err) {
		return reader{err: link.Classify(err)}
	}
	outcome, _ := message.ToInt64()
	if err, ok := errorOutcomes[outcome]; ok {
		return reader{err: err}
	}
	return reader{err: errShape}
}

// more reports whether there is another part to read.
func (r *reader) more() bool { return r.err == nil && len(r.parts) > 0 }

// next takes the next part. If there is none, it returns an empty message. That is neither a number
// nor text, so to read it as either is an error.
func (r *reader) next() *rueidis.RedisMessage {
	if !r.more() {
		return new(rueidis.RedisMessage)
	}
	part := &r.parts[0]
	r.parts = r.parts[1:]
	return part
}

// check notes that the reply has the wrong shape, unless err is nil.
func (r *reader) check(err error) {
	if err != nil && r.err == nil {
		r.err = errShape
	}
}

// number reads a whole number. A script may have sent it as text.
func (r *reader) number() int64 {
	n, err := r.next().AsInt64()
	r.check(err)
	return n
}

// duration reads a number of milliseconds.
func (r *reader) duration() time.Duration { return time.Duration(r.number()) * time.Millisecond }

// text reads a string.
func (r *reader) text() string {
	part := r.next()
	if !part.IsString() {
		r.check(errShape)
	}
	s, _ := part.ToString()
	return s
}

// note reads the value of an owner's field, and returns the note in it, or "" if it has none.
func (r *reader) note() string {
	value := r.text()
	if note, ok := strings.CutPrefix(value, "note:"); ok {
		return note
	}
	return ""
}
