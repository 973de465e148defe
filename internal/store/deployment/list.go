package deployment

import (
	"context"
	"errors"
	"iter"
	"strings"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/internal/store/wire"
)

var errProxy = &errs.Fault{Lasting: true, Err: errors.New("locks cannot be listed here: the server may be a proxy, " +
	"whose SCAN may leave out shards; list each server behind it instead")}

var glob = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// List implements store.Store.
func (s *Store) List(ctx context.Context, prefix string) iter.Seq2[store.Status, error] {
	return Pages(func() Pager {
		var scan Scan
		return func() (locks []store.Status, more bool, err error) {
			keys, err := scan.Next(ctx, s, prefix)
			if err == nil {
				locks, err = s.Peek(ctx, keys)
			}
			return locks, !scan.Done(), err
		}
	})
}

// A Pager returns the next page of a listing.
type Pager func() (locks []store.Status, more bool, err error)

// Pages yields the held locks of a new Pager, each once, though SCAN may return a key twice.
func Pages(start func() Pager) iter.Seq2[store.Status, error] {
	return func(yield func(store.Status, error) bool) {
		next, seen := start(), map[string]bool{}
		for {
			locks, more, err := next()
			if err != nil {
				yield(store.Status{}, err)
				return
			}
			for _, lock := range locks {
				if lock.Owner != "" && !seen[lock.Key] {
					if seen[lock.Key] = true; !yield(lock, nil) {
						return
					}
				}
			}
			if !more {
				return
			}
		}
	}
}

// A Scan goes through the hashes of a Store. The zero Scan is at the start.
type Scan struct {
	primaries []*link.Node // that are not finished; nil at the start
	key       string       // by which a query reaches the first of them; "" until it is known
	conn      *link.Conn   // to the first of them
	cursor    uint64       // which means nothing to another server
}

// Done reports whether the scan is complete.
func (c *Scan) Done() bool { return c.primaries != nil && len(c.primaries) == 0 }

// Next returns a few more keys that start with prefix. An error ends the scan.
func (c *Scan) Next(ctx context.Context, s *Store, prefix string) (keys []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.link.Timeout)
	defer cancel()
	if c.primaries == nil {
		c.primaries, err = s.link.Primaries(ctx)
	}
	if err != nil || c.Done() {
		return nil, err
	}
	node := c.primaries[0]
	conn, err := node.Conn(ctx)
	switch {
	case err != nil:
		return nil, err
	case conn.Peer().Kind == store.Unknown:
		return nil, errProxy
	case conn != c.conn:
		key, serves := node.Key()
		if !serves { // its keys are elsewhere by now
			*c = Scan{}
			return nil, nil
		}
		*c = Scan{primaries: c.primaries, key: key, conn: conn}
	}
	result := s.Ask(ctx, store.Operating, wire.Scan(c.key, glob.Replace(prefix)+"*", c.cursor))[0]
	keys, c.cursor, err = wire.DecodeScan(result)
	switch {
	case err != nil:
		return nil, err
	case result.Conn != conn: // the cursor was another server's, so begin this primary again
		c.conn = nil
	case c.cursor == 0:
		c.primaries = c.primaries[1:]
	}
	return keys, nil
}
