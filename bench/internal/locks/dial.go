package locks

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"syscall"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/bench/internal/workload"
)

type dialer = func(ctx context.Context, network, addr string) (net.Conn, error)

// dialer returns nil if a client should dial in its own way.
func (s Settings) dialer() dialer {
	if s.Messages == nil && s.Calls == nil && s.Detours == nil {
		return nil
	}
	return func(ctx context.Context, _, addr string) (net.Conn, error) {
		target, err := redis.ParseURL(s.URLs[0])
		if err != nil {
			return nil, err
		}
		conn, err := redis.NewDialer(target)(ctx, target.Network, cmp.Or(s.Detours[addr], addr))
		if err != nil {
			return nil, err
		}
		counted := conn
		if s.Messages != nil {
			counted = &countingConn{Conn: counted, messages: s.Messages}
		}
		if s.Calls != nil {
			counted = &callingConn{Conn: counted, calls: s.Calls}
		}
		if plain, ok := conn.(socket); ok {
			return socketConn{counted, plain}, nil
		}
		return counted, nil
	}
}

type socket = syscall.Conn

// A socketConn lets go-redis reach the socket under the counters. It checks that before each
// command, and would be spared a system call that its users pay for.
type socketConn struct {
	net.Conn
	socket
}

func (s Settings) applyToRueidis(o *rueidis.ClientOption) {
	if s.Idle {
		o.ReadBufferEachConn, o.WriteBufferEachConn, o.RingScaleEachConn = 4<<10, 4<<10, 4
	}
	if dial := s.dialer(); dial != nil {
		o.DialCtxFn = func(ctx context.Context, addr string, _ *net.Dialer, _ *tls.Config) (net.Conn, error) {
			return dial(ctx, "tcp", addr)
		}
	}
}

// dialGoRedis connects to a server or a Cluster with go-redis's defaults, as the READMEs of redsync
// and redislock do.
func dialGoRedis(s Settings, url string) (client redis.UniversalClient, err error) {
	if s.On == workload.Cluster {
		options, err := redis.ParseClusterURL(url)
		if err != nil {
			return nil, err
		}
		options.Dialer = s.dialer()
		client = redis.NewClusterClient(options)
	} else {
		options, err := redis.ParseURL(url)
		if err != nil {
			return nil, err
		}
		options.Dialer = s.dialer()
		client = redis.NewClient(options)
	}
	if err := client.Ping(context.Background()).Err(); err != nil {
		return nil, errors.Join(err, client.Close())
	}
	if !s.Pipelined {
		return client, nil
	}
	options := redis.DefaultBlockingAutoPipelineOptions()
	options.FullDuplex = s.SlowLink // as its documentation advises
	pipeliner, err := client.AutoPipelineWithOptions(options)
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	return pipelinedClient{pipeliner, client}, nil
}

type pipelinedClient struct {
	redis.UniversalClient
	under io.Closer
}

func (c pipelinedClient) Close() error {
	return errors.Join(c.UniversalClient.Close(), c.under.Close())
}

// pipelined completes l as a peer on go-redis's automatic pipelining.
func pipelined(name string, open func(Settings) (Locker, error), l Library) Library {
	l.Name, l.About, l.Pipelined = name+"-piped", name+" with go-redis's experimental AutoPipeline", true
	l.Open = func(s Settings) (Locker, error) {
		s.Pipelined = true
		return open(s)
	}
	return l
}
