package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/actorlock/actorlock/scripts"
)

// judgeLeftovers requires that the clients, which have closed, leave nothing behind.
func (t *trial) judgeLeftovers() error {
	time.Sleep(trust + lease/10)
	found, err := t.leftovers()
	// Close may have come between a Transfer and its Resume, and a long ticket has yet to lapse.
	if len(found) > 0 && t.ticketLife() > trust {
		time.Sleep(t.ticketLife() - trust)
		found, err = t.leftovers()
	}
	for _, leftover := range found {
		t.journal.violate("%s", leftover)
	}
	return err
}

func (t *trial) leftovers() (found []string, err error) {
	for _, s := range t.servers {
		keys, err := s.Do("KEYS", "*").AsStrSlice()
		if err != nil {
			return nil, err
		}
		for _, key := range slices.DeleteFunc(keys, mayStay) {
			found = append(found, fmt.Sprintf("%s still has the key %q", s.Addr(), key))
		}
	}
	return found, nil
}

func mayStay(key string) bool {
	isItsCounter := func(name string) bool { return name != unfenced && key == scripts.CounterKey(name) }
	return strings.HasPrefix(key, cachePrefix) || slices.ContainsFunc(checkedNames, isItsCounter)
}
