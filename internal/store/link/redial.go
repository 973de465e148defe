package link

// redial is started when a shared connection has broken or gone quiet, and dials until each primary
// with a lock in use answers. It does not leave the dial to the next call, which may be a renewal ten
// seconds from now: if the server has forgotten its keys, the holders must hear first.
func (l *Link) redial() {
	for {
		dials := l.missingDials()
		if len(dials) == 0 {
			return
		}
		l.RefreshLayout() // now, since a dial of a node that is silent may take long to fail
		for _, dial := range dials {
			dial.start()
		}
		if !Sleep(l.ctx, dialPause*3/2) {
			return
		}
	}
}

// missingDials returns the pacers that dial the primaries which have locks in use, and no connection that answers.
func (l *Link) missingDials() (dials []*pacer) {
	keys := l.keysInUse()
	if len(keys) > 0 && !l.connected() {
		return []*pacer{&l.opening}
	}
	s := l.session.Load()
	seen := map[string]bool{}
	for _, key := range keys {
		route := l.Route(key)
		if seen[route] {
			continue
		}
		seen[route] = true
		if node := s.primary(key); !node.connected() {
			dials = append(dials, &node.replacing)
		}
	}
	return dials
}

// hurry has key's primary dialed soon, though the latest dial had an error that will last.
func (l *Link) hurry(key string) {
	if s := l.session.Load(); s != nil {
		s.primary(key).dialPolicy.hurry()
	}
}
