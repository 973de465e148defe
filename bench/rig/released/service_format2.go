//go:build !format1

package released

import (
	"context"
	"time"

	"github.com/actorlock/actorlock/manager"
)

// LockAs is Lock for a request that has a [Kind].
func (s *Service) LockAs(r Request, g *Grant) error {
	opts := append(r.options(), manager.WithNote(r.Note))
	if r.Shared {
		opts = append(opts, manager.WithShared())
	}
	if r.Limit > 0 {
		opts = append(opts, manager.WithLimit(r.Limit), manager.WithWeight(r.Weight))
	}
	if r.Ticket != "" {
		return s.keep(g)(s.locks.Resume(context.Background(), r.Name, r.Ticket, opts...))
	}
	return s.keep(g)(s.locks.Lock(context.Background(), r.Name, opts...))
}

func (s *Service) Transfer(e Extension, ticket *string) (err error) {
	*ticket, err = s.hold(e.Grant).Transfer(context.Background(), e.For)
	return named(err)
}

// Wanted reports whether the hold is wanted within e.For.
func (s *Service) Wanted(e Extension, wanted *bool) error {
	select {
	case <-s.hold(e.Grant).Wanted():
		*wanted = true
	case <-time.After(e.For):
	}
	return nil
}

func (s *Service) Revoke(r Revocation, removed *bool) (err error) {
	*removed, err = s.locks.Revoke(context.Background(), r.Name, r.Owner)
	return named(err)
}

func (s *Service) List(prefix string, entries *[]manager.Entry) error {
	for entry, err := range s.locks.List(context.Background(), prefix) {
		if err != nil {
			return named(err)
		}
		*entries = append(*entries, entry)
	}
	return nil
}
