package trust

import "slices"

// Slots is how many slots a Cluster has.
const Slots = 16384

// Routes are a layout in the form for looking things up. They never change, so any
// goroutine may read them.
//
// A primary that has failed stays until a replica takes over, so that its keys are not taken for absent.
type Routes struct {
	// Layout is what the routes were made from. It is never empty.
	Layout Layout
	// Primaries has the address of each primary, once. It is never empty.
	Primaries []string
	// Addrs has the address of each node, once: all of Primaries, and their replicas.
	Addrs []string

	// bySlot has each slot's primary, as an index in Primaries. That is 0 for a slot that no node serves.
	bySlot [Slots]uint16
}

func newRoutes(layout Layout) *Routes {
	r := &Routes{Layout: layout}
	for _, slots := range layout {
		primary := slots.primary().Addr
		if !slices.Contains(r.Primaries, primary) {
			r.Primaries = append(r.Primaries, primary)
		}
		position := uint16(slices.Index(r.Primaries, primary))
		for slot := max(slots.First, 0); slot <= min(slots.Last, Slots-1); slot++ {
			r.bySlot[slot] = position
		}
		for _, node := range slots.Nodes {
			if !slices.Contains(r.Addrs, node.Addr) {
				r.Addrs = append(r.Addrs, node.Addr)
			}
		}
	}
	return r
}

// Primary returns the address that serves a slot. For a slot that has none it returns
// some primary, which will say what is wrong.
func (r *Routes) Primary(slot int) string { return r.Primaries[r.bySlot[slot]] }

// Ceded returns the addresses that served some slot in old, and do not serve that slot in r.
func (r *Routes) Ceded(old *Routes) (addrs []string) {
	for slot := range Slots {
		addr := old.Primary(slot)
		if addr != r.Primary(slot) && !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}
