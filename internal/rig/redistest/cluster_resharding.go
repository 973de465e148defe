package redistest

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// MoveSlot migrates key's slot to another primary, and returns once all live nodes know. If during
// is not nil, it runs while the slot is MIGRATING and IMPORTING, before any key has moved.
func (c *Cluster) MoveSlot(key string, during func()) error {
	sh, err := c.shard(key)
	if err != nil {
		return err
	}
	live := Group(c.Servers).live()
	i := slices.IndexFunc(live, func(s *Server) bool { return s != sh.primary && len(sh.view.of(s).slots) > 0 })
	if i < 0 {
		return errors.New("redistest: no other live primary to move the slot to")
	}
	source, target := sh.primary, live[i]
	sourceID, targetID := sh.view.of(source).id, sh.view.of(target).id
	slot := strconv.Itoa(sh.slot)

	// The target goes first both times, so that it accepts whoever the source redirects to it.
	if err := target.order("CLUSTER", "SETSLOT", slot, "IMPORTING", sourceID); err != nil {
		return err
	}
	if err := source.order("CLUSTER", "SETSLOT", slot, "MIGRATING", targetID); err != nil {
		return err
	}
	if during != nil {
		during()
	}
	if err := moveKeys(slot, source, target); err != nil {
		return err
	}
	for _, s := range []*Server{target, source} {
		if err := s.order("CLUSTER", "SETSLOT", slot, "NODE", targetID); err != nil {
			return err
		}
	}
	return await("the slot to change hands", func() error { return c.checkOwns(target, sh.slot) })
}

// MoveKeys moves the keys of key's slot while [Cluster.MoveSlot] runs its function. The slot
// stays with its owner, so clients reach them by ASK.
func (c *Cluster) MoveKeys(key string) error {
	sh, err := c.shard(key)
	if err != nil {
		return err
	}
	slot := strconv.Itoa(sh.slot)
	for _, s := range Group(c.Servers).live() {
		if nodes, _ := s.Do("CLUSTER", "NODES").ToString(); strings.Contains(nodes, "["+slot+"-<-") {
			return moveKeys(slot, sh.primary, s)
		}
	}
	return errors.New("redistest: no node is importing slot " + slot)
}

// moveKeys ends even under load: the source sends new keys to the target, and MIGRATE skips those
// that were deleted after they were listed.
func moveKeys(slot string, source, target *Server) error {
	timeout := strconv.FormatInt(commandTimeout.Milliseconds(), 10)
	migrate := []string{"MIGRATE", host, target.port.number, "", "0", timeout, "REPLACE", "KEYS"}
	for {
		keys, err := source.Do("CLUSTER", "GETKEYSINSLOT", slot, "100").AsStrSlice()
		if err != nil || len(keys) == 0 {
			return err
		}
		if err := source.order(slices.Concat(migrate, keys)...); err != nil {
			return err
		}
	}
}
