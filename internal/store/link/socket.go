package link

import (
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"
	"time"
)

// A socket sees what rueidis does not tell: that it has closed the connection, for how long the
// server has been silent, and what a server said before it turned a new connection away.
type socket struct {
	net.Conn
	owner  *candidate
	opened time.Time
	spoken atomic.Bool // the server's first words have been looked at

	// These count from opened.
	heardAt atomic.Int64 // the latest read
	askedAt atomic.Int64 // the first write since then, or nothingOwed

	quietSpell atomic.Pointer[quietSpell] // nil unless the socket is quiet
}

const nothingOwed = -1

// A quietSpell is a time in which a socket is quiet. Its context ends when the server speaks, or the socket closes.
type quietSpell struct {
	ctx context.Context
	end context.CancelFunc
}

func newSocket(conn net.Conn, owner *candidate) *socket {
	s := &socket{Conn: conn, owner: owner, opened: time.Now()}
	s.askedAt.Store(nothingOwed)
	return s
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 {
		s.hear()
	}
	if !s.spoken.Load() && !s.spoken.Swap(true) {
		if words := unaskedError.FindSubmatch(p[:n]); words != nil {
			s.owner.end(unaskedReply(words[1]))
		} else if bytes.HasPrefix(p[:n], []byte("HTTP/")) {
			s.owner.end(errHTTP)
		} else if certificateRejected(err) {
			s.owner.end(err)
		}
	}
	return n, err
}

func (s *socket) hear() {
	now := time.Since(s.opened)
	s.heardAt.Store(int64(now))
	askedAt := s.askedAt.Swap(nothingOwed)
	if took := now - time.Duration(askedAt); askedAt != nothingOwed && took > s.owner.opt.ConnWriteTimeout {
		s.owner.conn.dialPolicy.answeredLate(time.Now(), took)
	}
	s.endQuiet()
}

func (s *socket) Write(p []byte) (int, error) {
	if s.askedAt.Load() == nothingOwed {
		s.askedAt.Store(int64(time.Since(s.opened)))
	}
	n, err := s.Conn.Write(p)
	if err != nil && !s.spoken.Load() {
		_, _ = s.Read(make([]byte, 256))
	}
	return n, err
}

func (s *socket) Close() error {
	s.owner.end(nil)
	return s.Conn.Close()
}

// reset closes the socket at once, and has the system drop what it has yet to deliver.
func (s *socket) reset() {
	bare := s.Conn
	if secure, ok := bare.(*tls.Conn); ok {
		bare = secure.NetConn()
	}
	if tcp, ok := bare.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = bare.Close()
}

// awaitQuiet returns once the server has owed a reply for as long as limits allows, and has said
// nothing for as long. It returns nil when the socket has closed.
//
// rueidis pings an idle connection, so a server that has gone soon owes a reply.
func (s *socket) awaitQuiet(limits func() (owing, silent time.Duration)) *quietSpell {
	for {
		owing, silent := limits()
		wait := s.owner.opt.ConnWriteTimeout // no limit is shorter, and one may shrink meanwhile
		if askedAt := s.askedAt.Load(); askedAt != nothingOwed {
			quietAt := max(time.Duration(askedAt)+owing, time.Duration(s.heardAt.Load())+silent)
			wait = min(wait, quietAt-time.Since(s.opened))
			if wait <= 0 {
				return s.beginQuiet(askedAt)
			}
		}
		if !Sleep(s.owner.ctx, wait) {
			return nil
		}
	}
}

func (s *socket) beginQuiet(askedAt int64) *quietSpell {
	if s.owner.ctx.Err() != nil {
		return nil
	}
	l := new(quietSpell)
	l.ctx, l.end = context.WithCancel(s.owner.ctx)
	s.quietSpell.Store(l)
	if s.askedAt.Load() != askedAt { // a reply came just too early to find the lull
		s.endQuiet()
	}
	return l
}

func (s *socket) endQuiet() {
	if s.quietSpell.Load() == nil {
		return
	}
	if l := s.quietSpell.Swap(nil); l != nil {
		l.end()
	}
}
