package locks

import (
	"bytes"
	"net"
	"sync/atomic"
)

// A MessageCounter counts the pub/sub messages that arrive on a process's sockets. Redis keeps no
// such count.
type MessageCounter struct{ atomic.Int64 }

// mark ends the first word of both a message and an smessage.
var mark = []byte("message\r\n")

type countingConn struct {
	net.Conn
	messages *MessageCounter
	tail     []byte // may hold the start of a mark that the next read completes
}

func (c *countingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	seen := append(c.tail, p[:n]...)
	c.messages.Add(int64(bytes.Count(seen, mark)))
	c.tail = append(seen[:0], seen[max(len(seen)-len(mark)+1, 0):]...)
	return n, err
}
