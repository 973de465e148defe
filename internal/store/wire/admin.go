package wire

import (
	"errors"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/scripts"
)

func (c Codec) admin(op string, t terms, keys ...string) (call link.Call) {
	w, t := c.begin(&call, scripts.Admin), t.text("op", op)
	for _, key := range keys {
		w.add(key, 0, "", 2, t)
	}
	return call
}

// Status returns the call that reads one lock.
func (c Codec) Status(key string) link.Call { return c.admin("status", nil, key) }

// DecodeStatus reads the reply to Status.
func DecodeStatus(key string, result link.Result) (store.Status, error) {
	messages, err := split(result, 1)
	if err != nil {
		return store.Status{}, err
	}
	return decodeStatus(key, messages[0])
}

// Peek returns the call that reads those of keys that are our locks.
// Without queues it finds nobody waiting.
func (c Codec) Peek(keys []string, queues bool) (call link.Call) {
	if queues {
		return c.admin("peek", nil, keys...)
	}
	w := c.begin(&call, scripts.Admin)
	for _, key := range keys {
		w.add(key, 0, "", 1, terms{}.text("op", "peek"))
	}
	return call
}

// DecodePeek reads the reply to Peek.
func DecodePeek(keys []string, result link.Result) (locks []store.Status, err error) {
	messages, err := split(result, len(keys))
	for i, message := range messages {
		if fields, err := message.ToArray(); err == nil && len(fields) == 0 {
			continue
		}
		status, err := decodeStatus(keys[i], message)
		if err != nil {
			return nil, err
		}
		if status.Owner != "" {
			locks = append(locks, status)
		}
	}
	return locks, err
}

func decodeStatus(key string, message rueidis.RedisMessage) (store.Status, error) {
	fields, err := partsOf(&message, 6)
	if err != nil {
		return store.Status{}, err
	}
	owner, err0 := fields[0].ToString()
	note, err1 := fields[1].ToString()
	ttl, err2 := fields[2].AsInt64()
	waiting, err3 := fields[3].AsInt64()
	sharers, err4 := fields[4].AsInt64()
	permits, err5 := fields[5].AsInt64()
	switch {
	case errors.Join(err0, err1, err2, err3, err4, err5) != nil:
		return store.Status{}, errShape
	case ttl == -2 || owner == "":
		return store.Status{Key: key, Waiting: int(waiting)}, nil
	}
	return store.Status{
		Key: key, Owner: owner, Note: noteIn(note), TTL: time.Duration(ttl) * time.Millisecond,
		Waiting: int(waiting), Sharers: int(sharers), Permits: int(permits),
	}, nil
}

// Remove returns the call that breaks owner's lock, and with all the shares of the
// others too. It does nothing unless owner still has it.
func (c Codec) Remove(key, owner string, all bool) link.Call {
	return c.admin("remove", terms{}.text("holder", owner).flag("all", all), key)
}

// DecodeRemove reads the reply to Remove.
func DecodeRemove(result link.Result) (removal store.Removal, err error) {
	messages, err := split(result, 1)
	if err != nil {
		return removal, err
	}
	parts, err := partsOf(&messages[0], 2)
	if err != nil {
		return removal, err
	}
	left, errLeft := parts[0].AsInt64()
	fields, errFields := parts[1].AsStrSlice()
	if errLeft != nil || errFields != nil {
		return removal, errShape
	}
	// A second copy does not find what the first has broken.
	return store.Removal{Found: len(fields) > 0 || result.Resent, Fields: fields, Unfinished: left == 1}, nil
}
