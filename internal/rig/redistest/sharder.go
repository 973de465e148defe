package redistest

import (
	"bufio"
	"context"
	"fmt"
	"hash/fnv"
	"net"
	"sync"
)

// A Sharder is a proxy that spreads keys over independent servers, as Envoy's does. It routes a
// script by its first key alone, by a hash of its own, and never says CROSSSLOT. It speaks RESP2,
// and refuses every command that has no key, but for PING.
type Sharder struct {
	Shards   Group
	listener net.Listener
	ctx      context.Context // ends at Close
	cancel   context.CancelFunc
	running  sync.WaitGroup
}

// StartSharder starts a sharding proxy, and three servers behind it.
func StartSharder() (*Sharder, error) {
	shards, err := StartGroup(3)
	if err != nil {
		return nil, err
	}
	s := &Sharder{Shards: shards}
	if s.listener, err = net.Listen("tcp", net.JoinHostPort(host, "0")); err != nil {
		shards.Close()
		return nil, fmt.Errorf("redistest: start a sharding proxy: %w", err)
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.running.Go(func() {
		for {
			client, err := s.listener.Accept()
			if err != nil {
				return
			}
			s.running.Go(func() { s.serve(client) })
		}
	})
	return s, nil
}

// Addr returns the proxy's host:port.
func (s *Sharder) Addr() string { return s.listener.Addr().String() }

// URL returns the proxy's address as a redis:// URL.
func (s *Sharder) URL() string { return "redis://" + s.Addr() }

// Shard returns the server that has key.
func (s *Sharder) Shard(key string) *Server {
	hash := fnv.New32a()
	hash.Write([]byte(key))
	return s.Shards[int(hash.Sum32()>>1)%len(s.Shards)]
}

// Close ends the proxy and its servers.
func (s *Sharder) Close() {
	_ = s.listener.Close()
	s.cancel()
	s.running.Wait()
	s.Shards.Close()
}

// An upstream is one client's connection to a shard.
type upstream struct {
	net.Conn
	replies *bufio.Reader
}

func (s *Sharder) serve(client net.Conn) {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = client.Close() })
	upstreams := map[*Server]upstream{}
	for commands := bufio.NewReader(client); ; {
		command, err := readCommand(commands)
		if err != nil {
			return
		}
		var reply []byte
		if key, ok := firstKey(command); ok {
			reply = forward(ctx, upstreams, s.Shard(key), command)
		} else if command.is("PING") {
			reply = []byte("+PONG\r\n")
		} else {
			reply = fmt.Appendf(nil, "-ERR unknown command '%.20s', with args beginning with: \r\n", command.words[0])
		}
		if _, err := client.Write(reply); err != nil {
			return
		}
	}
}

func firstKey(command frame) (key string, ok bool) {
	at := 1
	switch {
	case command.is("HELLO", "AUTH", "CLIENT", "CLUSTER", "INFO", "ROLE", "SELECT", "SCAN", "KEYS", "WAIT", "SUBSCRIBE", "PUBSUB", "PING"):
		return "", false
	case command.is("EVAL", "EVALSHA"):
		at = 3
	}
	if len(command.words) <= at {
		return "", false
	}
	return command.words[at], true
}

// forward returns the shard's reply, or the proxy's own error.
func forward(ctx context.Context, upstreams map[*Server]upstream, shard *Server, command frame) []byte {
	up, ok := upstreams[shard]
	if !ok {
		conn, err := net.Dial("tcp", shard.Addr())
		if err != nil {
			return []byte("-no upstream host\r\n")
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		up = upstream{conn, bufio.NewReader(conn)}
		upstreams[shard] = up
	}
	_, _ = up.Write(command.raw) // if it fails, so does the read
	reply, err := readFrame(up.replies)
	if err != nil {
		delete(upstreams, shard)
		return []byte("-upstream failure\r\n")
	}
	return reply.raw
}
