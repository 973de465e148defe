package link

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
)

// forever is a timeout that never comes.
const forever = 10 * 365 * 24 * time.Hour

// A dialer makes connections by a set of options. It is passed by value, and does not change once it is in use.
type dialer struct {
	// link provides the goroutines, and says whether RESP3 may be used.
	link *Link
	// opt has the options, either for the servers or for the sentinels. Its Dialer.Timeout and
	// ConnWriteTimeout are positive.
	opt rueidis.ClientOption
	// showsOtherName is set for good once a peer has been accepted under a TLS name that it was not
	// asked for. Later dials then expect that, and so need one handshake and not two. All of a
	// link's dialers share it.
	showsOtherName *atomic.Bool
}

// custom reports whether the options have a dial function of their own.
func (d dialer) custom() bool { return d.opt.DialCtxFn != nil || d.opt.DialFn != nil }

// resolve returns the IP addresses of addr's host. A custom dial function is given the
// name, which may mean nothing here, so for that there is one address: "".
func (d dialer) resolve(ctx context.Context, addr string) ([]string, error) {
	if d.custom() {
		return []string{""}, nil
	}
	ips, err := d.opt.Dialer.Resolver.LookupHost(ctx, hostOf(addr))
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: err}
	}
	return ips, nil
}

// optionsFor returns the options of a rueidis client that makes one connection to addr
// within limit, and does nothing else. Its caller supplies the dial function, which sees to TLS.
//
// A program often shares one function of options between its locks and its cache. So this
// takes only the fields that say how to reach a server and log in. Of the others:
//
//   - Standalone, ReplicaOnly and SendToReplicas ask rueidis to route, which is the link's job.
//   - ClientNoTouch would keep a holder from guarding its key against eviction.
//   - OnInvalidations would tell the program's cache of our keys, and empty it at each close.
func (d dialer) optionsFor(addr string, limit time.Duration) rueidis.ClientOption {
	netDialer := d.opt.Dialer
	netDialer.Timeout = limit
	return rueidis.ClientOption{
		Dialer:           netDialer,
		ConnWriteTimeout: forever, // rueidis pings, but the link decides what silence means

		Username:          d.opt.Username,
		Password:          d.opt.Password,
		AuthCredentialsFn: d.opt.AuthCredentialsFn,
		SelectDB:          d.opt.SelectDB,
		ClientName:        d.opt.ClientName,
		ClientSetInfo:     d.opt.ClientSetInfo,
		ClientNoEvict:     d.opt.ClientNoEvict,
		AlwaysRESP2:       d.opt.AlwaysRESP2 || d.link.onlyRESP2.Load(),

		ReadBufferEachConn:  d.opt.ReadBufferEachConn,
		WriteBufferEachConn: d.opt.WriteBufferEachConn,
		RingScaleEachConn:   d.opt.RingScaleEachConn,
		MaxFlushDelay:       d.opt.MaxFlushDelay,

		InitAddress:       []string{addr},
		ForceSingleClient: true,
		AlwaysPipelining:  true, // or a time-out closes the connection, and a release may overtake its acquire
		DisableCache:      true, // or the dial fails wherever CLIENT TRACKING is denied or unknown
		DisableRetry:      true, // the link decides what may be sent again
	}
}

// hostOf returns addr without its port, or "" if it has no port.
func hostOf(addr string) string {
	host, _, _ := net.SplitHostPort(addr)
	return host
}
