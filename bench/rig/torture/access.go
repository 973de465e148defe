package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/manager"
)

const (
	// lease is the longest that any client asks for, unless it uses the default settings.
	lease = time.Second
	// defaultLease is the default of Config.Lease.
	defaultLease = 30 * time.Second
	// longestTurn is the most that the default Config.Turn can be.
	longestTurn = 50 * time.Millisecond
	// trust is how long one answer from Redis can keep a hold valid: a hold may begin at the end
	// of its process's turn.
	trust = lease + longestTurn

	password = "torture"
)

// An access is the way to a deployment.
type access struct {
	URLs     []string          // more than one means Redlock
	Replicas int               // for Config.Replicas: none or all
	Record   string            // a file with the address that the URL now stands for, if it moves
	Reuse    string            // a file with the address that leads to a stranger, while one does
	Defaults bool              // clients use the default settings, and have no lease but the default
	Lossless bool              // no hold may be lost
	Proxied  bool              // the URL is that of a sharding proxy, which has no password and passes no messages
	Tenants  bool              // clients also keep locks for the whole run
	Routes   map[string]string // what to dial, by the address of the server
}

func (a access) isRedlock() bool { return len(a.URLs) > 1 }

// ticketLife is how long a transfer waits for its Resume. Where no hold may be lost, it outlasts a failover.
func (a access) ticketLife() time.Duration {
	if a.Lossless {
		return longestGap
	}
	return lease / 2
}

func (a access) open(turn time.Duration, log *slog.Logger) (*manager.Manager, error) {
	cfg := manager.Config{
		Lease:    lease,
		Turn:     turn,
		Recheck:  lease / 4,
		Timeout:  lease / 2,
		Replicas: a.Replicas,
		Logger:   log,
		ClientOption: func(opt *rueidis.ClientOption) {
			if opt.DialCtxFn = a.dial; !a.Proxied {
				opt.Password = password
			}
		},
	}
	if a.Defaults {
		cfg = manager.Config{Turn: turn, Logger: log, ClientOption: cfg.ClientOption}
	}
	if a.isRedlock() {
		return manager.OpenRedlock(a.URLs, cfg)
	}
	return manager.Open(a.URLs[0], cfg)
}

// dial also catches the addresses that Sentinel and Cluster give out.
func (a access) dial(ctx context.Context, addr string, dialer *net.Dialer, _ *tls.Config) (net.Conn, error) {
	if a.Record != "" {
		if err := readRecord(a.Record, &addr); err != nil {
			return nil, err
		}
	}
	if a.Reuse != "" {
		var reused reuse
		if err := readRecord(a.Reuse, &reused); err != nil {
			return nil, err
		}
		if addr == reused.Addr {
			addr = reused.Stranger
		}
	}
	route, ok := a.Routes[addr]
	if !ok {
		return nil, fmt.Errorf("no route leads to %s", addr)
	}
	return dialer.DialContext(ctx, "tcp", route)
}
