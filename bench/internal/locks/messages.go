package locks

import (
	"bytes"
	"net"
	"sync/atomic"
)

// A MessageCounter counts the messages that Redis pushes to a process's sockets, whether by pub/sub
// or to say that a tracked key has changed. Redis keeps no such count.
type MessageCounter struct{ atomic.Int64 }

// marks end the first word of a message or an smessage, and of an invalidation. They are equally long.
var marks = [...][]byte{[]byte("message\r\n"), []byte("alidate\r\n")}

// tailSize is the most of a mark that a read can end with, and yet lack the whole.
var tailSize = len(marks[0]) - 1

// A countingConn is under every library in every trial, so it copies only the ends of what it reads.
type countingConn struct {
	net.Conn
	messages *MessageCounter
	tail     []byte // may hold the start of a mark that the next read completes
}

func (c *countingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	read := p[:n]
	seam := append(c.tail, read[:min(n, tailSize)]...)
	if found := countMarks(seam) + countMarks(read); found > 0 {
		c.messages.Add(int64(found))
	}
	end := read
	if n < tailSize {
		end = seam
	}
	c.tail = append(seam[:0], end[max(len(end)-tailSize, 0):]...)
	return n, err
}

func countMarks(text []byte) (n int) {
	for _, mark := range marks {
		n += bytes.Count(text, mark)
	}
	return n
}
