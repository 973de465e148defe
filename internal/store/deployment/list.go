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

var errProxy = &errs.Fault{
	Lasting: true,
	Err: errors.New("locks cannot be listed here: the server may be a proxy, " +
		"whose SCAN may leave out shards; list each server behind it instead"),
}

// globEscaper escapes the characters that are special in a pattern of SCAN.
var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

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

// A Pager returns the next page of a listing, and whether more follow. A page may be empty, and
// may have names that are free.
type Pager func() (locks []store.Status, more bool, err error)

// Pages yields the held locks in the pages of a Pager. Each lock comes once, though SCAN may return
// a key twice. Each iteration calls start for a new Pager, and an error ends it.
func Pages(start func() Pager) iter.Seq2[store.Status, error] {
	return func(yield func(store.Status, error) bool) {
		nextPage := start()
		seen := map[string]bool{}
		for {
			locks, more, err := nextPage()
			if err != nil {
				yield(store.Status{}, err)
				return
			}
			for _, lock := range locks {
				if lock.Owner == "" || seen[lock.Key] {
					continue
				}
				seen[lock.Key] = true
				if !yield(lock, nil) {
					return
				}
			}
			if !more {
				return
			}
		}
	}
}

// A Scan goes through the hashes of a Store, one primary after another. The zero Scan is at the start.
type Scan struct {
	// primaries are those that are not finished, and the first is being scanned. The slice is nil at
	// the start, and empty but not nil at the end.
	primaries []*link.Node
	// conn is the connection that cursor belongs to. If the first primary has any other, its scan
	// begins anew. It is nil at the start.
	conn *link.Conn
	// key is one that the primary behind conn serves, by which a query is routed there.
	key string
	// cursor is that of the next SCAN, and 0 for a primary's first. It means nothing to another server.
	cursor uint64
}

// Done reports whether the scan is complete.
func (sc *Scan) Done() bool { return sc.primaries != nil && len(sc.primaries) == 0 }

// Next returns a few more keys that start with prefix, or maybe none. An error ends the scan.
func (sc *Scan) Next(ctx context.Context, s *Store, prefix string) (keys []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.link.Timeout)
	defer cancel()
	if sc.primaries == nil {
		sc.primaries, err = s.link.Primaries(ctx)
		if err != nil {
			return nil, err
		}
	}
	if sc.Done() {
		return nil, nil
	}

	node := sc.primaries[0]
	conn, err := node.Conn(ctx)
	if err != nil {
		return nil, err
	}
	if conn.Peer().Kind == store.Unknown {
		return nil, errProxy
	}
	if conn != sc.conn {
		key, serves := node.Key()
		if !serves {
			// Its keys have moved to other primaries, so the whole scan begins again.
			*sc = Scan{}
			return nil, nil
		}
		*sc = Scan{primaries: sc.primaries, conn: conn, key: key}
	}
	return sc.step(ctx, s, prefix)
}

// step sends one SCAN to the first primary, and moves on to the next if that one is finished.
func (sc *Scan) step(ctx context.Context, s *Store, prefix string) (keys []string, err error) {
	pattern := globEscaper.Replace(prefix) + "*"
	result := s.Ask(ctx, store.Operating, wire.Scan(sc.key, pattern, sc.cursor))[0]
	keys, sc.cursor, err = wire.DecodeScan(result)
	switch {
	case err != nil:
		return nil, err
	case result.Conn != sc.conn:
		// The cursor may have gone to another server, so this primary begins again.
		sc.conn = nil
	case sc.cursor == 0:
		sc.primaries = sc.primaries[1:]
	}
	return keys, nil
}
