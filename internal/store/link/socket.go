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
// server has been silent, and what a server said before it hung up on a new connection.
type socket struct {
	// These are fixed by newSocket.

	// Conn is the TCP or TLS connection, or whatever a custom dial function returned.
	net.Conn
	// owner is the candidate that made the socket. It ends when the socket is closed.
	owner *candidate
	// opened is when the socket was made. heardAt and askedAt count from it.
	opened time.Time

	// These guard themselves.

	// firstReadDone is set for good by the first Read, which looks at the server's first words.
	firstReadDone atomic.Bool
	// heardAt is the time of the latest read that gave some bytes, or 0 if none has.
	heardAt atomic.Int64
	// askedAt is the time of the first write since that read, or nothingOwed.
	askedAt atomic.Int64
	// quietSpell is nil unless the socket is quiet, or was when it closed.
	quietSpell atomic.Pointer[quietSpell]
}

// nothingOwed is the askedAt of a socket that has had no write since the server last spoke.
const nothingOwed = -1

// A quietSpell is a time in which a socket is quiet: the server has owed a reply for too long.
// quiet.go says what is done about that. Its fields never change.
type quietSpell struct {
	// ctx ends when the server speaks, or the socket closes.
	ctx context.Context
	// end ends ctx.
	end context.CancelFunc
}

func newSocket(conn net.Conn, owner *candidate) *socket {
	s := &socket{Conn: conn, owner: owner, opened: time.Now()}
	s.askedAt.Store(nothingOwed)
	return s
}

// Read also notes that the server has spoken.
func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 {
		s.noteHeard()
	}
	if !s.firstReadDone.Load() {
		if wasDone := s.firstReadDone.Swap(true); !wasDone {
			s.checkFirstRead(p[:n], err)
		}
	}
	return n, err
}

// checkFirstRead ends the candidate if the first read shows that the server will not serve it.
// The cause is then the server's own reason, where rueidis would see only that it hung up.
func (s *socket) checkFirstRead(data []byte, err error) {
	match := unaskedError.FindSubmatch(data)
	switch {
	case match != nil:
		s.owner.end(unaskedReply(match[1]))
	case bytes.HasPrefix(data, []byte("HTTP/")):
		s.owner.end(errHTTP)
	case certificateRejected(err):
		s.owner.end(err)
	}
}

// noteHeard notes that the server has spoken, and tells the dial policy if it was late.
func (s *socket) noteHeard() {
	now := time.Since(s.opened)
	s.heardAt.Store(int64(now))
	askedAt := s.askedAt.Swap(nothingOwed)
	took := now - time.Duration(askedAt)
	if askedAt != nothingOwed && took > s.owner.opt.ConnWriteTimeout {
		s.owner.conn.dialPolicy.answeredLate(time.Now(), took)
	}
	s.endQuiet()
}

// Write also notes that the server owes a reply.
func (s *socket) Write(p []byte) (int, error) {
	if s.askedAt.Load() == nothingOwed {
		s.askedAt.Store(int64(time.Since(s.opened)))
	}
	n, err := s.Conn.Write(p)
	if err != nil && !s.firstReadDone.Load() {
		// The server may have said why before it hung up, which Read looks for.
		_, _ = s.Read(make([]byte, 256))
	}
	return n, err
}

// Close also ends the socket's candidate.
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

// awaitQuiet begins a quiet spell and returns it, once the server has both owed a reply and said
// nothing for as long as limits allows. It returns nil when the socket has closed.
//
// rueidis pings an idle connection, so a server that has gone soon owes a reply.
func (s *socket) awaitQuiet(limits func() (owing, silent time.Duration)) *quietSpell {
	for {
		owing, silent := limits()
		// Never sleep for longer than the shortest limit, since a limit may shrink meanwhile.
		wait := s.owner.opt.ConnWriteTimeout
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

// beginQuiet begins a quiet spell, for want of a reply to the write at askedAt. It returns nil if
// the socket has closed.
func (s *socket) beginQuiet(askedAt int64) *quietSpell {
	if s.owner.ctx.Err() != nil {
		return nil
	}
	spell := new(quietSpell)
	spell.ctx, spell.end = context.WithCancel(s.owner.ctx)
	s.quietSpell.Store(spell)
	if s.askedAt.Load() != askedAt {
		// The reply has come after all, just too early for Read to find the spell and end it.
		s.endQuiet()
	}
	return spell
}

// endQuiet ends the quiet spell, if there is one.
func (s *socket) endQuiet() {
	if s.quietSpell.Load() == nil {
		return
	}
	if spell := s.quietSpell.Swap(nil); spell != nil {
		spell.end()
	}
}
