package main

import (
	"slices"
	"sync"
	"time"
)

// maxOutage is how long Redis may be away before a manager dismisses its waiters, new ones included.
const maxOutage = 30 * time.Second

// outages knows for how long, at most, a client's calls for each name can all have failed.
type outages struct {
	mu      sync.Mutex
	granted map[string]instant
}

func newOutages(start instant) *outages {
	o := &outages{granted: map[string]instant{}}
	for _, name := range slices.Concat(targets, posts) {
		o.granted[name] = start
	}
	return o
}

func (o *outages) grant(name string, at instant) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.granted[name] = max(o.granted[name], at)
}

// long reports whether Redis may have been away for maxOutage. The last grant can come after
// an outage has begun, since it may rest on an earlier answer.
func (o *outages) long(name string, at instant) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return at >= o.granted[name].add(maxOutage-trust)
}
