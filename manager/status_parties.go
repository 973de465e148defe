package manager

import (
	"context"
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// A Party is one who has a lock, or a process that waits for it.
type Party struct {
	// Owner is a holder's mark, which [Manager.Revoke] takes, or a waiter's
	// Stats.Process. One of ours always starts with its process's Stats.Process.
	Owner string

	// Holds is false for a waiter.
	Holds bool

	// Permits is the sum of the weights of the process's limited holds, and Note is
	// what it gave to [WithNote]. Redis knows neither of a waiter.
	Permits int
	Note    string

	// Since is a holder's Status.Since, or when a waiter joined Redis's queue, by the server's clock.
	Since time.Time
}

// Parties asks Redis, once, who has a lock and who waits for it: the holders,
// oldest first, and then the waiters in the order in which they will be served.
// Two processes are in a deadlock if each waits for a lock that the other holds.
//
// A process counts once as a holder and once as a waiter, however many callers it
// has. Redis does not know of callers that wait behind an exclusive hold of their
// own process: Status.LocalWaiters counts those, in that process.
func (m *Manager) Parties(ctx context.Context, name string) (parties []Party, err error) {
	defer wrap(&err, "parties", name)
	if err := checkName(name); err != nil {
		return nil, err
	}
	found, err := query(ctx, m, func(ctx context.Context) ([]store.Party, error) {
		return m.store.Parties(ctx, m.cfg.Prefix+name)
	})
	for _, p := range found {
		parties = append(parties, Party(p))
	}
	return parties, err
}
