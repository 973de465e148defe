package redistest

import (
	"errors"
	"strconv"
	"strings"
)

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
