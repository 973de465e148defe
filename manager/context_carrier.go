package manager

import "context"

// holdKey is the key under which a context has its innermost hold, as a carrier.
type holdKey struct{}

// A carrier is a hold as a context carries it: a nameHold or a groupHold.
//
// Each carrier points to the one that its own caller's context carried. So the holds of a context
// form a chain, from the innermost outward. That is how a call finds a hold to re-enter.
type carrier interface {
	// lookUp returns this carrier's own hold of name, or nil, and also the next carrier outward.
	lookUp(name string) (*nameHold, carrier)
	// outward returns the next carrier outward, or nil.
	outward() carrier
	// cancellable returns this carrier's context.
	cancellable() *cancellable
}

// innermost returns the innermost hold that ctx carries, or nil.
func innermost(ctx context.Context) carrier {
	c, _ := ctx.Value(holdKey{}).(carrier)
	return c
}

// find returns m's first hold of name, going outward from c, or nil. A nil m matches any manager.
// The hold that it returns may have ended.
func find(c carrier, m *Manager, name string) *nameHold {
	for c != nil {
		h, next := c.lookUp(name)
		if h != nil && (m == nil || h.manager == m) {
			return h
		}
		c = next
	}
	return nil
}

func (h *nameHold) lookUp(name string) (*nameHold, carrier) {
	if h.name != name {
		return nil, h.outer
	}
	return h, h.outer
}

func (h *nameHold) outward() carrier { return h.outer }

// FromContext returns the innermost hold of that name that ctx carries, or nil.
func FromContext(ctx context.Context, name string) *Hold {
	if ctx == nil {
		return nil
	}
	h := find(innermost(ctx), nil, name)
	return h.hold()
}

// Detach returns a context with ctx's values, but without its holds, deadline
// and cancellation. Work that starts from it waits for a lock like anyone else.
func Detach(ctx context.Context) context.Context {
	if ctx == nil {
		return context.Background()
	}
	return context.WithValue(context.WithoutCancel(ctx), holdKey{}, nil)
}
