package deployment

import (
	"context"
	"errors"
	"iter"
	"strings"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
)

// scanCount is how many keys one SCAN looks at, which takes under a millisecond.
const scanCount = 1000

var errProxy = &errs.Fault{Lasting: true, Err: errors.New("locks cannot be listed here: the server may be a proxy, " +
	"whose SCAN may leave out shards; list each server behind it instead")}

var glob = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// List implements store.Store.
func (s *Store) List(ctx context.Context, prefix string) iter.Seq2[store.Status, error] {
	return Pages(func() Pager {
		var at Cursor
		return func() (locks []store.Status, more bool, err error) {
			var keys []string
			if keys, at, err = s.Scan(ctx, prefix, at); err == nil {
				locks, err = s.Peek(ctx, keys)
			}
			return locks, !at.Done(), err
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

// A Cursor is how far a scan has come. The zero Cursor is the start.
type Cursor struct {
	begun     bool
	primaries []*link.Node // that are not finished
	conn      *link.Conn   // to the first of them
	at        uint64       // a SCAN cursor, which means nothing to another server
}

// Done reports whether the scan is complete.
func (c Cursor) Done() bool { return c.begun && len(c.primaries) == 0 }

// Scan returns the next few hashes whose keys start with prefix.
func (s *Store) Scan(ctx context.Context, prefix string, from Cursor) (keys []string, next Cursor, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.link.Timeout)
	defer cancel()
	if next = from; !next.begun {
		if next.primaries, err = s.link.Primaries(ctx); err != nil {
			return nil, from, err
		}
		next.begun = true
	}
	if next.Done() {
		return nil, next, nil
	}
	conn, err := next.primaries[0].Conn(ctx)
	switch {
	case err != nil:
		return nil, from, err
	case conn.Peer().Kind == store.Unknown:
		return nil, from, errProxy
	case conn != next.conn:
		next.conn, next.at = conn, 0
	}
	scan := conn.B().Scan().Cursor(next.at).Match(glob.Replace(prefix) + "*").Count(scanCount).Type("hash")
	page, err := conn.Do(ctx, scan.Build()).AsScanEntry()
	if err != nil {
		return nil, from, link.Classify(err)
	}
	if next.at = page.Cursor; next.at == 0 {
		next.primaries = next.primaries[1:]
	}
	return page.Elements, next, nil
}
