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

// An ownSource dials by the options that Open was given.
type ownSource struct{ dialer }

func newOwnSource(l *Link, opt rueidis.ClientOption) *ownSource {
	opt.ReadBufferEachConn, opt.WriteBufferEachConn = 32<<10, 32<<10

	// By these a connection is pinged, and counts as quiet. The defaults would take 12 s.
	opt.Dialer.KeepAlive = l.KeepAlive
	opt.Dialer.Timeout = cmp.Or(opt.Dialer.Timeout, l.Timeout)
	opt.ConnWriteTimeout = cmp.Or(opt.ConnWriteTimeout, l.Timeout)
	opt.Sentinel.Dialer = opt.Dialer

	if l.ClientOption != nil {
		l.ClientOption(&opt)
	}
	// The function may have cleared these.
	opt.Dialer.Timeout = positiveOr(opt.Dialer.Timeout, rueidis.DefaultDialTimeout)
	opt.Sentinel.Dialer.Timeout = positiveOr(opt.Sentinel.Dialer.Timeout, rueidis.DefaultDialTimeout)
	opt.ConnWriteTimeout = positiveOr(opt.ConnWriteTimeout, l.Timeout)
	l.dialPolicy.timeout = max(l.Timeout, opt.Dialer.Timeout)

	// Sentinels are peers like any others, unless the user has chosen a name for either kind.
	if config := opt.Sentinel.TLSConfig; config != nil && config.ServerName == "" && namesURLHost(opt.TLSConfig, opt) {
		opt.Sentinel.TLSConfig = named(config, opt.TLSConfig.ServerName)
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

func (src *ownSource) seeds(s *session) (addrs []string, cluster bool, err error) {
	if src.link.sentinels != nil {
		primary, err := src.link.sentinels.follow(s)
		return []string{primary}, false, err
	}
	if addrs = src.opt.InitAddress; src.opt.ForceSingleClient {
		addrs = addrs[:min(1, len(addrs))]
	}
	return addrs, !src.opt.ForceSingleClient, nil
}

// explain guesses only until the link has connected once, which shows that the URL is right.
func (src *ownSource) explain(err error) error {
	if src.link.sentinels != nil {
		err = src.link.sentinels.hintWhoNamed(err)
	}
	opt, said := src.opt, errorReply(err)
	login := strings.HasPrefix(said, "WRONGPASS") || strings.HasPrefix(said, "NOAUTH")
	switch {
	case src.link.session.Load() != nil:
	case opt.TLSConfig == nil && (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)):
		return Hint(err, "if the server expects TLS, use rediss://; a proxy that hangs up at HELLO, as twemproxy does, cannot be used")
	case opt.TLSConfig != nil && (errors.Is(err, errTimeout) || errors.As(err, new(tls.RecordHeaderError))):
		return Hint(err, "if the server does not expect TLS, use redis://")
	case login && opt.Username != "" && opt.Password == "":
		return Hint(err, "the URL has a user and no password; a password alone is written redis://:password@host")
	case login && src.link.sentinels != nil:
		return Hint(err, "with master_set, the primary's password goes before the @ and the sentinels' in sentinel_password; "+
			"with master_name, the sentinels' goes before the @ and the primary's in password")
	case src.link.sentinels == nil && (login && strings.HasSuffix(opt.InitAddress[0], ":26379") || noSelect.MatchString(said)):
		return Hint(err, "if the server is a sentinel, the URL needs ?master_set=NAME")
	}
	return err
}
