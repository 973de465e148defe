package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
)

// ErrCrossSlot is matched by the error of a call whose keys the server keeps in
// different slots.
var ErrCrossSlot = errors.New("the keys lie in different slots")

var (
	// errTimeout stands in for context.DeadlineExceeded, which would tell a caller
	// that its own context had ended.
	errTimeout  = fmt.Errorf("no reply in time: %w", os.ErrDeadlineExceeded)
	errClosed   = &errs.Fault{Err: rueidis.ErrClosing, Lasting: true, Unsent: true}
	errHTTP     = &errs.Fault{Err: errors.New("the server speaks HTTP, and is no Redis; check the port, and any proxy before it"), Lasting: true}
	errSevered  = errors.New("the connection has been replaced")
	errNodeGone = errors.New("the server is no longer the primary")
)

// Before Redis 7 a script buries a refusal in its own message, so some of these
// match anywhere in it.
var (
	// passing matches the refusals of a server that is starting, failing over,
	// resharding or full, or has lost its scripts, and of a proxy that has lost its server.
	passing = regexp.MustCompile(`\b(ASK|BUSY|CLUSTERDOWN|LOADING|MASTERDOWN|MISCONF|MOVED|NOREPLICAS|NOSCRIPT|OOM|READONLY|REDIRECT|TRYAGAIN|UNBLOCKED)\b` +
		`|max number of clients|non local key|cluster is down|replica instances|no upstream host|upstream failure|Out of memory`)
	// beforeScript matches those that Redis gives in place of starting a script.
	beforeScript = regexp.MustCompile(`^(ASK|BUSY|CLUSTERDOWN|CROSSSLOT|LOADING|MOVED|NOAUTH|NOPERM|NOSCRIPT|TRYAGAIN|unknown command)\b`)
	// fromReplica matches those of a server that is not a primary.
	fromReplica = regexp.MustCompile(`\b(MASTERDOWN|READONLY|REDIRECT)\b`)
	// movingSlot matches those of a call of which only some keys have moved.
	movingSlot = regexp.MustCompile(`\b(ASK|TRYAGAIN)\b|non local key`)
	// redirection matches a Cluster's, with the host and the port to go to.
	redirection = regexp.MustCompile(`^(ASK|MOVED) \d+ \[?(\S*?)\]?:(\d+)$`)
	// notReady matches those that leave a new connection of no use.
	notReady = regexp.MustCompile(`^(BUSY|LOADING|NOAUTH|WRONGPASS)\b`)
	// unaskedError matches the first sentence of what a server says unasked before it hangs up.
	unaskedError = regexp.MustCompile(`^-((?:DENIED|ERR max number of clients)[^.\r]*)`)
	// noSelect matches a sentinel's answer to a URL with a database number.
	noSelect = regexp.MustCompile(`(?i)unknown command .select`)
)

// Classify turns an error of rueidis into a *errs.Fault, of a request that may have
// run. It leaves alone nil, a Fault and an errs.ErrInvalid.
func Classify(err error) error {
	if _, done := errors.AsType[*errs.Fault](err); done || err == nil || errors.Is(err, errs.ErrInvalid) {
		return err
	}
	if text := errorReply(err); text != "" {
		if strings.HasPrefix(text, "CROSSSLOT") {
			err = fmt.Errorf("%w: %w", ErrCrossSlot, err)
		}
		// Redis quotes the arguments of a command that it lacks, and one may be a password.
		if shown, _, quoted := strings.Cut(err.Error(), ", with args beginning"); quoted {
			return &errs.Fault{Err: fmt.Errorf("%.*w", len([]rune(shown)), err), Lasting: true}
		}
		return &errs.Fault{Err: err, Lasting: denied(err) || !passing.MatchString(text)}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = errTimeout
	} else if errors.Is(err, rueidis.ErrDedicatedClientRecycled) {
		err = net.ErrClosed
	}
	return &errs.Fault{Err: err, Lasting: certificateRejected(err) || errors.As(err, new(*tls.CertificateVerificationError))}
}

// ranNothing reports whether the reply to a call proves that it changed nothing. Any
// other error proves nothing: a proxy may send one of its own after the script has run.
func ranNothing(err error) bool {
	text := errorReply(err)
	return saysReplica(err) || (beforeScript.MatchString(text) && !strings.Contains(text, "user_script"))
}

// SlotIsMoving reports whether a call was refused because only some of its keys have moved.
func SlotIsMoving(err error) bool { return !denied(err) && movingSlot.MatchString(errorReply(err)) }

// certificateRejected reports whether the server has refused this client's certificate, or the lack of one.
func certificateRejected(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error" && strings.Contains(op.Err.Error(), "certificate")
}

// unaskedReply is a refusal that a server sent before any command.
type unaskedReply string

func (e unaskedReply) Error() string { return string(e) }

// refusal returns what the server said, or "" if err is not its reply.
func errorReply(err error) string {
	if reply, ok := errors.AsType[*rueidis.RedisError](err); ok {
		return reply.Error()
	}
	words, _ := errors.AsType[unaskedReply](err)
	return string(words)
}

// denied reports an ACL's refusal. It may quote a lock's name, which may be any word.
func denied(err error) bool {
	text := errorReply(err)
	return strings.HasPrefix(text, "NOPERM") || strings.Contains(text, "ACL failure")
}

func saysReplica(err error) bool { return !denied(err) && fromReplica.MatchString(errorReply(err)) }

// unsent classifies an error that came before any call was sent.
func unsent(err error) error { return errs.WithUnsent(Classify(err), true) }

// Hint adds a remark to a Fault.
func Hint(err error, remark string) error {
	if fault, ok := errors.AsType[*errs.Fault](err); ok {
		return &errs.Fault{Err: fmt.Errorf("%w (%s)", fault.Err, remark), Lasting: fault.Lasting, Unsent: fault.Unsent}
	}
	return err
}
