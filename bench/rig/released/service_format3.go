//go:build !format1 && !format2

package released

import (
	"context"

	"github.com/actorlock/actorlock/manager"
)

// LockAny is Lock for a request that has a pool.
func (s *Service) LockAny(r Request, g *Grant) error {
	return s.keep(g)(s.locks.LockAny(context.Background(), r.Pool, r.options()...))
}

func (s *Service) Parties(name string, parties *[]manager.Party) (err error) {
	*parties, err = s.locks.Parties(context.Background(), name)
	return named(err)
}

// Watch replies with the first status that has the awaited note.
func (s *Service) Watch(a Awaited, seen *manager.Status) error {
	ctx, cancel := context.WithTimeout(context.Background(), a.Wait)
	defer cancel()
	for status, err := range s.locks.Watch(ctx, a.Name) {
		if err != nil || status.Note == a.Note {
			*seen = status
			return named(err)
		}
	}
	return ctx.Err()
}
