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
// own. So no connection that speaks RESP3 to it may be used. Ours are dialled again in
// RESP2. A lent client's protocol is not ours to change, so it is refused.
var errKvrocksRESP3 = &errs.Fault{Lasting: true, Err: errors.New("the server is Kvrocks, whose messages in RESP3 would crash " +
	"the process; set AlwaysRESP2 and DisableCache on the client, or use Open")}

// identifyKvrocks finishes identify for a peer whose reply to INFO is that of Kvrocks.
func identifyKvrocks(ctx context.Context, c *Conn, info, clientID rueidis.RedisResult) error {
	if all, _ := info.ToString(); strings.HasPrefix(all, verbatim) {
		return errKvrocksRESP3
	}
	// Its HELLO has no id, which direct needs to tell a server from a proxy. CLIENT INFO has one.
	reply := c.Do(ctx, c.B().ClientInfo().Build())
	if err := reply.NonRedisError(); err != nil {
		return err
	}
	line, _ := reply.ToString()
	line = strings.TrimPrefix(line, verbatim)
	id, err := clientID.ToInt64()

	var peer store.Peer
	if err == nil && strings.HasPrefix(line, fmt.Sprintf("id=%d ", id)) {
		peer.Kind = kinds[c.mode]
		peer.Keeps = peer.Kind != store.Unknown // its keys are on disk, and it never evicts one
	}
	c.peer.Store(&peer)
	return nil
}

// fallBackToRESP2 reports whether the dial of c should be made again, because it failed
// with err for speaking RESP3. If so, all of the link's dials ask for RESP2 from now on.
func (l *Link) fallBackToRESP2(c *Conn, err error) bool {
	_, own := l.source.(*ownSource)
	unwelcome := strings.HasPrefix(errorReply(err), "NOPROTO") || errors.Is(err, errKvrocksRESP3)
	if !own || c.resp2 || !unwelcome {
		return false
	}
	l.onlyRESP2.Store(true)
	return true
}
