package lock

// How a holder hears that another caller waits for what it has.

// watch has the next renewal ask Redis whether another process waits, and to send a
// notice when one does.
func (s *step) askAlert(c *Claim) {
	if c.phase != holding {
		return
	}
	c.wantsAlert = true
	if s.tenure.alerts++; s.tenure.alerts == 1 && !s.wantedHere() { // for any others, Redis has been asked
		s.conversation.doubt()
	}
}

func (t *tenure) dropAlert(c *Claim) {
	if c.wantsAlert {
		c.wantsAlert = false
		t.alerts--
	}
}

// onWatched is told of each call that has kept the key. One that did not watch may
// have made the key outlast the watch that Redis has.
func (s *step) updateAlerts(c *Call) {
	if c.Reply.Wanted {
		s.tellWanted()
	} else if s.tenure.alerts > 0 && !c.Alert {
		s.tenure.planExtraRenewal(s.now.add(s.cfg.Recheck))
	}
}

// wantedHere speaks for the waiters in this process. A sharer that only waits for its
// process's next turn wants nothing that the holders have.
func (s *step) wantedHere() bool {
	head := s.queue.head
	return head != nil && !head.Try && (s.excludes(head) || s.place.refusal != nil)
}

// tellWanted starts from the newest holder, since older watchers have often been told.
func (s *step) tellWanted() {
	for c := s.tenure.holders.head.prev; s.tenure.alerts > 0; c = c.prev {
		if c.wantsAlert {
			s.tenure.dropAlert(c)
			s.emit(Want{c})
		}
	}
}
