package manager

import (
	"context"
	"slices"

	"github.com/actorlock/actorlock/scripts"
)

// poolNames is what makes a pool. Callers share it, so it never changes.
type poolNames struct {
	given     []string // as a caller listed them; nil if some were left out
	names     []string // sorted, and each once
	turnstile string   // the name of that lock
}

// poolNamesOf checks the names of a call. Sorting and hashing them is most of what a caller
// costs its process, so a crowd that gives the same list has that done once.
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

// without leaves out the names that are held, and returns nil if all are. The rest make a pool of
// their own, or others would wait behind a call for a name that it passes over.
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
