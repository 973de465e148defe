package manager

import (
	"context"
	"slices"

	"github.com/actorlock/actorlock/scripts"
)

// poolNames is the set of names that identifies a pool. Callers share it, so it never changes.
type poolNames struct {
	// given is the list as a caller gave it, by which a later call recognizes the same list.
	// It is nil in a poolNames from which held names were left out.
	given []string
	// names are the pool's names, sorted and each once. There is at least one.
	names []string
	// turnstile is the name of the pool's turnstile lock. It has a hash of names in it, so it
	// also serves as the pool's key in pools.
	turnstile string
}

// poolNamesOf checks the names of a call, and returns them as a poolNames.
//
// Sorting and hashing the names is most of what a caller costs its process. So the latest
// result is reused, and a crowd of callers that give the same list has that work done once.
func (m *Manager) poolNamesOf(ctx context.Context, given []string) (*poolNames, error) {
	if err := m.checkCall(ctx); err != nil {
		return nil, failure("lock", "", err)
	}
	if latest := m.pools.latest.Load(); latest != nil && slices.Equal(latest.given, given) {
		return latest, nil
	}
	names, err := m.checkNames(ctx, given, maxPoolNames)
	if err != nil {
		return nil, err
	}
	return &poolNames{given: slices.Clone(given), names: names, turnstile: scripts.PoolKey(names)}, nil
}

// without leaves out the names that the caller already holds. It returns nil if it holds them all.
//
// The remaining names make a pool of their own, with its own line and turnstile. In the line of
// the whole pool, others would have to wait behind this caller for a name that it will never take.
func (pn *poolNames) without(held func(name string) bool) *poolNames {
	if !slices.ContainsFunc(pn.names, held) {
		return pn
	}
	rest := slices.DeleteFunc(slices.Clone(pn.names), held)
	if len(rest) == 0 {
		return nil
	}
	return &poolNames{names: rest, turnstile: scripts.PoolKey(rest)}
}
