package manager

import "context"

// holdKey finds a context's innermost hold, as a carrier.
type holdKey struct{}

// A carrier is a hold as a context carries it.
type carrier interface {
	// lookUp returns its own hold of name, if any, and the next carrier outward.
	lookUp(name string) (*nameHold, carrier)
	// outward returns that next carrier, or nil.
	outward() carrier
	// cancellable returns its context.
	cancellable() *cancellable
}

func innermost(ctx context.Context) carrier {
	c, _ := ctx.Value(holdKey{}).(carrier)
	return c
}

// find returns the first hold of name from c outward. A nil m matches any manager.
func find(c carrier, m *Manager, name string) (h *nameHold) {
	for c != nil {
		if h, c = c.lookUp(name); h != nil && (m == nil || h.manager == m) {
			return h
		}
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
	return find(innermost(ctx), nil, name).hold()
}

// Detach returns a context with ctx's values, but without its holds, deadline
// and cancellation. Work that starts from it waits for a lock like anyone else.
func Detach(ctx context.Context) context.Context {
	if ctx == nil {
		return context.Background()
	}
	return context.WithValue(context.WithoutCancel(ctx), holdKey{}, nil)
}
