package link

import "time"

const (
	// redialPause keeps a holder within half a second of a server that is back, and so well
	// within the pause that its rivals make.
	redialPause = dialPause + 100*time.Millisecond
	// lastingPause follows an error that will only come again.
	lastingPause = 3 * time.Second
)

// redial follows a broken connection. It does not leave the dial to the next call, which may be
// a renewal ten seconds from now: if the server has forgotten its keys, the holders must hear first.
func (l *Link) redial() {
	for {
		dials := l.missing()
		if len(dials) == 0 {
			return
		}
		l.RefreshLayout() // a dial of a node that is silent may take long to fail
		pause := lastingPause
		for _, dial := range dials {
			if dial.start(); !dial.failsForGood() {
				pause = redialPause
			}
		}
		if !Sleep(l.ctx, pause) {
			return
		}
	}
}

// missing returns the dials of the primaries that have locks in use, and no connection.
func (l *Link) missing() (dials []*pacer) {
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
