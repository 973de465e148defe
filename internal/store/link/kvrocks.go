package link

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// verbatim is what rueidis leaves in front of a text that came in RESP3.
const verbatim = "txt:"

// Kvrocks calls itself Redis in its reply to HELLO, and accepts RESP3. But it then sends
// pub/sub messages as if they were replies, at which rueidis panics on a goroutine of its
// own. So no connection that speaks RESP3 to it may be used. Ours are dialed again in
// RESP2. A lent client's protocol is not ours to change, so its user gets this error.
var errKvrocksRESP3 = &errs.Fault{
	Err: errors.New("the server is Kvrocks, whose messages in RESP3 would crash the process; " +
		"set AlwaysRESP2 and DisableCache on the client, or use Open"),
	Lasting: true,
}

// identifyKvrocks finishes identify for a peer whose reply to INFO, which is info, is that of Kvrocks.
func identifyKvrocks(ctx context.Context, c *Conn, info string, clientID rueidis.RedisResult) error {
	if strings.HasPrefix(info, verbatim) {
		return errKvrocksRESP3
	}
	// Its HELLO has no id, which isDirect needs to tell a server from a proxy. CLIENT INFO has one.
	reply := c.Do(ctx, c.B().ClientInfo().Build())
	if err := reply.NonRedisError(); err != nil {
		return err
	}
	line, _ := reply.ToString()
	line = strings.TrimPrefix(line, verbatim)
	id, err := clientID.ToInt64()
	idsAgree := err == nil && strings.HasPrefix(line, fmt.Sprintf("id=%d ", id))

	var peer store.Peer
	if idsAgree {
		peer.Kind = kindByMode[c.mode]
		peer.Keeps = peer.Kind != store.Unknown // its keys are on disk, and it never evicts one
	}
	c.peer.Store(&peer)
	return nil
}

// needsRESP2 reports whether the dial of c failed with err for speaking RESP3, and can be made again in RESP2.
func (l *Link) needsRESP2(c *Conn, err error) bool {
	_, isOwn := l.source.(*ownSource)
	failedForRESP3 := strings.HasPrefix(errorReply(err), "NOPROTO") || errors.Is(err, errKvrocksRESP3)
	return isOwn && !c.resp2 && failedForRESP3
}
