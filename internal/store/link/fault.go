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
	// errTimeout takes the place of context.DeadlineExceeded, which would tell a caller
	// that its own context had ended.
	errTimeout = fmt.Errorf("no reply in time: %w", os.ErrDeadlineExceeded)
	// errClosed is the error of a call to a link that has been closed.
	errClosed = &errs.Fault{Err: rueidis.ErrClosing, Lasting: true, Unsent: true}
	// errHTTP is the error of a dial that has reached a web server.
	errHTTP = &errs.Fault{
		Err:     errors.New("the server speaks HTTP, and is no Redis; check the port, and any proxy before it"),
		Lasting: true,
	}
	// errSevered takes the place of each reply on a connection that has been severed.
	errSevered = errors.New("the connection has been replaced")
	// errNodeGone says that a node, or its shared connection, ended before a call could be sent
	// there. The call's node is then found anew.
	errNodeGone = errors.New("the server is no longer the primary")
)

// These match error replies. Before Redis 7 a script buries an error reply in its own message,
// so some of them match anywhere in it.
var (
	// passing matches those that will pass by themselves: of a server that is starting, failing over,
	// resharding or full, or has lost its scripts, and of a proxy that has lost its server.
	passing = regexp.MustCompile(`\b(ASK|BUSY|CLUSTERDOWN|LOADING|MASTERDOWN|MISCONF|MOVED|NOREPLICAS|NOSCRIPT|OOM` +
		`|READONLY|REDIRECT|TRYAGAIN|UNBLOCKED)\b` +
		`|max number of clients|non local key|cluster is down|replica instances` +
		`|no upstream host|upstream failure|Out of memory`)
	// beforeScript matches those that Redis gives in place of starting a script.
	beforeScript = regexp.MustCompile(
		`^(ASK|BUSY|CLUSTERDOWN|CROSSSLOT|LOADING|MOVED|NOAUTH|NOPERM|NOSCRIPT|TRYAGAIN|unknown command)\b`)
	// fromReplica matches those of a server that is not a primary.
	fromReplica = regexp.MustCompile(`\b(MASTERDOWN|READONLY|REDIRECT)\b`)
	// movingSlot matches those of a call of which only some keys have moved.
	movingSlot = regexp.MustCompile(`\b(ASK|TRYAGAIN)\b|non local key`)
	// redirecting matches a Cluster's redirections. Its groups are the kind, the host and the port.
	redirecting = regexp.MustCompile(`^(ASK|MOVED) \d+ \[?(\S*?)\]?:(\d+)$`)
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
	_, isFault := errors.AsType[*errs.Fault](err)
	if isFault || err == nil || errors.Is(err, errs.ErrInvalid) {
		return err
	}
	if reply := errorReply(err); reply != "" {
		return classifyReply(err, reply)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = errTimeout
	} else if errors.Is(err, rueidis.ErrDedicatedClientRecycled) {
		err = net.ErrClosed
	}
	badCertificate := certificateRejected(err) || errors.As(err, new(*tls.CertificateVerificationError))
	return &errs.Fault{Err: err, Lasting: badCertificate}
}

// classifyReply is Classify for an error reply, whose text is reply.
func classifyReply(err error, reply string) error {
	if strings.HasPrefix(reply, "CROSSSLOT") {
		err = fmt.Errorf("%w: %w", ErrCrossSlot, err)
	}
	// Redis quotes the arguments of a command that it lacks, and one may be a password. So the
	// text is cut off before them.
	if shown, _, quoted := strings.Cut(err.Error(), ", with args beginning"); quoted {
		return &errs.Fault{Err: fmt.Errorf("%.*w", len([]rune(shown)), err), Lasting: true}
	}
	return &errs.Fault{Err: err, Lasting: denied(err) || !passing.MatchString(reply)}
}

// An unaskedReply is an error reply that a server sent before any command.
type unaskedReply string

func (e unaskedReply) Error() string { return string(e) }

// errorReply returns the text of the server's error reply, or "" if err is none.
func errorReply(err error) string {
	if reply, ok := errors.AsType[*rueidis.RedisError](err); ok {
		return reply.Error()
	}
	reply, _ := errors.AsType[unaskedReply](err)
	return string(reply)
}

// ranNothing reports whether the reply to a call proves that it changed nothing. Any
// other error proves nothing: a proxy may send one of its own after the script has run.
func ranNothing(err error) bool {
	reply := errorReply(err)
	scriptNeverBegan := beforeScript.MatchString(reply) && !strings.Contains(reply, "user_script")
	return scriptNeverBegan || saysReplica(err)
}

// denied reports whether an ACL has said no. That reply may quote a lock's name, which may be any
// word, so ask this before looking for words in a reply.
func denied(err error) bool {
	reply := errorReply(err)
	return strings.HasPrefix(reply, "NOPERM") || strings.Contains(reply, "ACL failure")
}

// SlotIsMoving reports whether a call failed because only some of its keys have moved.
func SlotIsMoving(err error) bool { return !denied(err) && movingSlot.MatchString(errorReply(err)) }

// saysReplica reports whether err is the error reply of a server that is not a primary.
func saysReplica(err error) bool { return !denied(err) && fromReplica.MatchString(errorReply(err)) }

// certificateRejected reports whether the server has rejected this client's certificate, or the lack of one.
func certificateRejected(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error" && strings.Contains(op.Err.Error(), "certificate")
}

// A redirection is a Cluster's error reply that sends a call to another node.
type redirection struct {
	// ask is true for ASK, while the slot is moving, and false for MOVED, once it has moved.
	ask bool
	// host is the other node's, as it was announced. It may be "".
	host string
	// port is the other node's.
	port string
}

// parseRedirection reads the text of an error reply, and reports false if that is no redirection.
func parseRedirection(reply string) (to redirection, ok bool) {
	match := redirecting.FindStringSubmatch(reply)
	if match == nil {
		return redirection{}, false
	}
	return redirection{ask: match[1] == "ASK", host: match[2], port: match[3]}, true
}

// unsent classifies an error that came before any call was sent. It leaves nil alone.
func unsent(err error) error { return errs.WithUnsent(Classify(err), true) }

// Hint adds a remark to a Fault. It leaves any other error alone.
func Hint(err error, remark string) error {
	fault, isFault := errors.AsType[*errs.Fault](err)
	if !isFault {
		return err
	}
	return &errs.Fault{Err: fmt.Errorf("%w (%s)", fault.Err, remark), Lasting: fault.Lasting, Unsent: fault.Unsent}
}
