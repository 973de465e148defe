package sender

import (
	"context"
	"time"
)

// A sharedTimeout is the context of all the flights that start at about the same time.
type sharedTimeout struct {
	context.Context
	cancel context.CancelFunc // is never called: the deadline or the link's Close ends the context
	since  time.Time          // when it was made
}

// timeoutContext returns a context that ends Config.Timeout from now, or up to 1% later.
// Flights that start close together share it: one each took a tenth of the time
// of an uncontended lock.
func (s *Sender) timeoutContext() context.Context {
	slack := s.timeout / 100
	t := s.latestTimeout.Load()
	if t == nil || time.Since(t.since) > slack {
		t = &sharedTimeout{since: time.Now()}
		t.Context, t.cancel = context.WithTimeout(s.link.Context(), s.timeout+slack)
		s.latestTimeout.Store(t)
	}
	return t.Context
}
