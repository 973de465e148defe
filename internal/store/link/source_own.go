package link

import (
	"cmp"
	"crypto/tls"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/redis/rueidis"
)

// bufferSize is that of each connection's read buffer and write buffer, unless the user sets another.
const bufferSize = 32 << 10

// An ownSource dials by the options that Open was given.
type ownSource struct {
	// dialer has those options, with the link's defaults filled in. It never changes.
	dialer
}

// newOwnSource completes opt. It also sets what depends on opt in l: the dial policy's timeout, and the sentinels.
func newOwnSource(l *Link, opt rueidis.ClientOption) *ownSource {
	opt.ReadBufferEachConn = bufferSize
	opt.WriteBufferEachConn = bufferSize

	// These say how often a connection is pinged, and when it counts as quiet. The defaults would take 12 s.
	opt.Dialer.KeepAlive = l.KeepAlive
	opt.Dialer.Timeout = cmp.Or(opt.Dialer.Timeout, l.Timeout)
	opt.ConnWriteTimeout = cmp.Or(opt.ConnWriteTimeout, l.Timeout)
	opt.Sentinel.Dialer = opt.Dialer

	if l.ClientOption != nil {
		l.ClientOption(&opt)
	}
	// The user's function may have cleared these.
	opt.Dialer.Timeout = positiveOr(opt.Dialer.Timeout, rueidis.DefaultDialTimeout)
	opt.Sentinel.Dialer.Timeout = positiveOr(opt.Sentinel.Dialer.Timeout, rueidis.DefaultDialTimeout)
	opt.ConnWriteTimeout = positiveOr(opt.ConnWriteTimeout, l.Timeout)
	l.dialPolicy.timeout = max(l.Timeout, opt.Dialer.Timeout)

	// The rule in certificate.go holds for sentinels too, unless the user has chosen a TLS name
	// for them or for the primary.
	sentinelTLS := opt.Sentinel.TLSConfig
	if sentinelTLS != nil && sentinelTLS.ServerName == "" && namesURLHost(opt.TLSConfig, opt) {
		opt.Sentinel.TLSConfig = named(sentinelTLS, opt.TLSConfig.ServerName)
	}

	src := &ownSource{dialer: dialer{link: l, opt: opt, showsOtherName: new(atomic.Bool)}}
	if opt.Sentinel.MasterSet != "" {
		l.sentinels = newSentinels(src.dialer)
	}
	return src
}

func positiveOr(d, otherwise time.Duration) time.Duration {
	if d > 0 {
		return d
	}
	return otherwise
}

// seeds returns the primary that the sentinels name, or else the URL's addresses.
func (src *ownSource) seeds(s *session) (addrs []string, mayBeCluster bool, err error) {
	if src.link.sentinels != nil {
		primary, err := src.link.sentinels.follow(s)
		return []string{primary}, false, err
	}
	addrs = src.opt.InitAddress
	if src.opt.ForceSingleClient {
		return addrs[:min(1, len(addrs))], false, nil
	}
	return addrs, true, nil
}

// explain guesses at a mistake in the URL, but only until the link has connected once, which
// shows that the URL is right.
func (src *ownSource) explain(err error) error {
	if src.link.sentinels != nil {
		err = src.link.sentinels.hintWhoNamed(err)
	}
	if src.link.session.Load() != nil {
		return err
	}
	if hint := src.guessMistake(err); hint != "" {
		return Hint(err, hint)
	}
	return err
}

// guessMistake returns what may be wrong with the URL if a dial fails with err, or "".
func (src *ownSource) guessMistake(err error) string {
	opt := &src.opt
	usesTLS := opt.TLSConfig != nil
	usesSentinels := src.link.sentinels != nil

	reply := errorReply(err)
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)
	noHandshake := errors.Is(err, errTimeout) || errors.As(err, new(tls.RecordHeaderError))
	loginFailed := strings.HasPrefix(reply, "WRONGPASS") || strings.HasPrefix(reply, "NOAUTH")

	switch {
	case !usesTLS && hungUp:
		return "if the server expects TLS, use rediss://; " +
			"a proxy that hangs up at HELLO, as twemproxy does, cannot be used"
	case usesTLS && noHandshake:
		return "if the server does not expect TLS, use redis://"
	case loginFailed && opt.Username != "" && opt.Password == "":
		return "the URL has a user and no password; a password alone is written redis://:password@host"
	case loginFailed && usesSentinels:
		return "with master_set, the primary's password goes before the @ and the sentinels' in sentinel_password; " +
			"with master_name, the sentinels' goes before the @ and the primary's in password"
	}

	failedAtSentinelPort := loginFailed && strings.HasSuffix(opt.InitAddress[0], ":26379")
	if !usesSentinels && (failedAtSentinelPort || noSelect.MatchString(reply)) {
		return "if the server is a sentinel, the URL needs ?master_set=NAME"
	}
	return ""
}
