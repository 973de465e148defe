package link

// redial follows a connection that has broken or gone quiet. It does not leave the dial to the next call, which may be
// a renewal ten seconds from now: if the server has forgotten its keys, the holders must hear first.
func (l *Link) redial() {
	for {
		dials := l.missingDials()
		if len(dials) == 0 {
			return
		}
		l.RefreshLayout() // a dial of a node that is silent may take long to fail
		for _, dial := range dials {
			dial.start()
		}
		if !Sleep(l.ctx, dialPause*3/2) {
			return
		}
	}
}

// missingDials returns the dials of the primaries that have locks in use, and no connection that answers.
func (l *Link) missingDials() (dials []*pacer) {
	keys := l.inUse()
	if len(keys) > 0 && !l.connected() {
		return []*pacer{&l.opening}
	}
	s, seen := l.session.Load(), map[string]bool{}
	for _, key := range keys {
		if route := l.Route(key); !seen[route] {
			seen[route] = true
			if node := s.primary(key); !node.connected() {
				dials = append(dials, &node.replacing)
			}
		}
	}
	return dials
}

// hurry has key's primary dialled soon, though the latest dial had an error that will last.
func (l *Link) hurry(key string) {
	if s := l.session.Load(); s != nil {
		s.primary(key).dialPolicy.hurry()
	}
}
