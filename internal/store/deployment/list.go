package deployment

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/internal/store/sender"
	"github.com/actorlock/actorlock/internal/store/wire"
)

// scanCount is how many keys one SCAN looks at, which takes under a millisecond.
const scanCount = 1000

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

// Pages yields the locks of a new Pager, each once, though SCAN may return a key twice.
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
				if !seen[lock.Key] && !yield(lock, nil) {
					return
				}
				seen[lock.Key] = true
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
	primaries []link.Node // that are not finished
	at        uint64      // in the first of them
}

// Done reports whether the scan is complete.
func (c Cursor) Done() bool { return c.begun && len(c.primaries) == 0 }

// Scan returns the next few hashes whose keys start with prefix.
func (s *Store) Scan(ctx context.Context, prefix string, from Cursor) (keys []string, next Cursor, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.cfg.Timeout)
	defer cancel()
	if next = from; !next.begun {
		next.primaries, err = s.link.Primaries(ctx)
		next.begun = err == nil
	}
	if len(next.primaries) == 0 {
		return nil, next, err
	}
	node := next.primaries[0]
	scan := node.B().Scan().Cursor(next.at).Match(glob.Replace(prefix) + "*").Count(scanCount).Type("hash")
	page, err := node.Do(ctx, scan.Build()).AsScanEntry()
	if err != nil {
		return nil, from, link.Classify(err)
	}
	if next.at = page.Cursor; next.at == 0 {
		next.primaries = next.primaries[1:]
	}
	return page.Elements, next, nil
}

// Peek returns the status of those of keys that are our locks.
func (s *Store) Peek(ctx context.Context, keys []string) ([]store.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, s.cfg.Timeout)
	defer cancel()
	codec, err := s.codec(ctx)
	if err != nil {
		return nil, err
	}
	if codec.Cluster {
		return s.peek(ctx, codec, keys, 1) // the keys of a page seldom share a slot
	}
	return s.peek(ctx, codec, keys, sender.NamesInACall(codec.Peer))
}

func (s *Store) peek(ctx context.Context, codec wire.Codec, keys []string, perCall int) (locks []store.Status, err error) {
	batches := slices.Collect(slices.Chunk(keys, perCall))
	calls := make([]link.Call, len(batches))
	for i, batch := range batches {
		calls[i] = codec.Peek(batch)
	}
	var singles []string
	for i, result := range s.link.Run(ctx, calls) {
		found, err := wire.DecodePeek(batches[i], result)
		switch {
		case err == nil:
			locks = append(locks, found...)
		case len(batches[i]) > 1 && sender.MayBeOneNames(result.Err):
			singles = append(singles, batches[i]...)
		case !deniedKey(err):
			return nil, err
		}
	}
	if singles == nil {
		return locks, nil
	}
	rest, err := s.peek(ctx, codec, singles, 1)
	return append(locks, rest...), err
}

// deniedKey reports whether the ACL refused a key and not the command. SCAN shows
// such keys too, and they cannot be this user's locks.
func deniedKey(err error) bool {
	fault, ok := errors.AsType[*errs.Fault](err)
	return ok && fault.Lasting && strings.Contains(err.Error(), "permissions to access")
}
