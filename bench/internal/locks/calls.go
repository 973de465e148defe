package locks

import (
	"bytes"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
)

// A CallCounter counts the calls that a process writes to its sockets. Redis's own counts would mix
// in those of other processes, and a library's would leave out what it does not think of as a call.
//
// Every command is a call. One that has several locks among its arguments is a call for each, so
// that a library gains nothing here by batching.
type CallCounter struct {
	atomic.Int64
	isLock map[string]bool
}

// NewCallCounter returns a counter for a workload on these names.
func NewCallCounter(names []string) *CallCounter {
	c := &CallCounter{isLock: map[string]bool{}}
	for _, name := range names {
		c.isLock[name] = true
	}
	return c
}

// count counts the command that sent starts with, and returns what follows it. If the command
// has not been sent in full, it counts nothing and returns false.
func (c *CallCounter) count(sent []byte) (rest []byte, whole bool) {
	arguments, rest, whole := cutHeader(sent)
	if !whole {
		return sent, false
	}
	var locks int64
	for range arguments {
		size, body, whole := cutHeader(rest)
		if !whole || len(body) < size+len(lineEnd) {
			return sent, false
		}
		if c.isLock[string(body[:size])] {
			locks++
		}
		rest = body[size+len(lineEnd):]
	}
	c.Add(max(locks, 1))
	return rest, true
}

const lineEnd = "\r\n"

// cutHeader reads the line that gives the size of an array or a string, such as "*3" or "$5".
func cutHeader(sent []byte) (size int, rest []byte, whole bool) {
	line, rest, whole := bytes.Cut(sent, []byte(lineEnd))
	if !whole {
		return 0, nil, false
	}
	size, err := strconv.Atoi(string(line[1:]))
	if err != nil {
		panic("a client sent something other than an array of strings: " + err.Error())
	}
	return size, rest, true
}

type callingConn struct {
	net.Conn
	calls *CallCounter

	mu      sync.Mutex
	partial []byte // the start of a command that the next write goes on with
}

func (c *callingConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n, err := c.Conn.Write(p)
	sent := append(c.partial, p[:n]...)
	rest, whole := c.calls.count(sent)
	for whole {
		rest, whole = c.calls.count(rest)
	}
	c.partial = append(sent[:0], rest...)
	return n, err
}
