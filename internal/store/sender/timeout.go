package sender

import (
	"context"
	"time"
)

type sharedTimeout struct {
	context.Context
	cancel context.CancelFunc // left to the deadline, or to Close
	since  time.Time
}

// timeoutContext returns a context that ends Config.Timeout from now, or up to 1% later.
// Flights that start close together share it: one each took a tenth of the time
// of an uncontended lock.
func (s *Sender) timeoutContext() context.Context {
	t := s.limit.Load()
	if t == nil || time.Since(t.since) > s.timeout/100 {
		t = &sharedTimeout{since: time.Now()}
		t.Context, t.cancel = context.WithTimeout(s.link.Context(), s.timeout+s.timeout/100)
		s.limit.Store(t)
	}
	return t.Context
}
