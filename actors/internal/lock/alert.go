package lock

// How a holder hears that another caller waits for what it has.
//
// A holder that wants to know asks for an alert. A waiter in this process is seen at once. For the
// others, renewals leave a mark in Redis's queue, and the next process to join sends a notice.

// askAlert takes c's wish to be told. The first such wish of a tenure brings a renewal forward,
// which leaves the mark for all of them.
func (s *step) askAlert(c *Claim) {
	if c.phase != holding {
		return
	}
	c.wantsAlert = true
	s.tenure.alerts++
	if s.tenure.alerts == 1 && !s.wantedHere() {
		s.conversation.doubt()
	}
}

func (t *tenure) dropAlert(c *Claim) {
	if c.wantsAlert {
		c.wantsAlert = false
		t.alerts--
	}
}

// updateAlerts is told of each call that has kept the key. One that did not renew the mark may
// have made the key outlast it, so a renewal that does is planned.
func (s *step) updateAlerts(c *Call) {
	if c.Reply.Wanted {
		s.tellWanted()
	} else if s.tenure.alerts > 0 && !c.Alert {
		s.tenure.planExtraRenewal(s.now.add(s.cfg.Recheck))
	}
}

// wantedHere reports whether a waiter in this process is kept out. A sharer that Redis has not
// refused does not count: it only waits for the next grant, and needs nothing that the holders have.
func (s *step) wantedHere() bool {
	head := s.queue.head
	if head == nil || head.Try {
		return false
	}
	return s.excludes(head) || s.place.refusal != nil
}

// tellWanted tells every holder that has asked for an alert. It starts from the newest, since
// the older ones have often been told already.
func (s *step) tellWanted() {
	for c := s.tenure.holders.last(); s.tenure.alerts > 0; c = c.prev {
		if c.wantsAlert {
			s.tenure.dropAlert(c)
			s.emit(Want{c})
		}
	}
}
