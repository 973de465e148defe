package trust

import "slices"

// Slots is how many a Cluster has.
const Slots = 16384

// Routes are a layout in the form for looking things up. They never change, so any
// goroutine may read them.
//
// A primary that has failed stays until a replica takes over, so that its keys are not taken for absent.
type Routes struct {
	Layout    Layout
	Primaries []string // their addresses; never empty
	Addrs     []string // of primaries and replicas

	bySlot [Slots]uint16 // positions in Primaries
}

func newRoutes(layout Layout) *Routes {
	r := &Routes{Layout: layout}
	for _, slots := range layout {
		primary := slots.Nodes[0].Addr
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

// Ceded returns the addresses that served a slot by old, and no longer do.
func (r *Routes) Ceded(old *Routes) (addrs []string) {
	for slot := range Slots {
		if addr := old.Primary(slot); addr != r.Primary(slot) && !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}
