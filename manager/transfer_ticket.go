package manager

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"strings"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/scripts"
)

// A ticket names the bar that a transfer has left in Redis. It is URL-safe base64 of
//
//	the bar's TTL, in nanoseconds           8 bytes
//	a CRC of the key, the TTL and the owner 4 bytes
//	the bar's owner                         the rest
//
// Tickets wait in queues while programs are upgraded, so this is a stable format.
// The TTL's first byte is 0, so no ticket starts with a dash and passes for a flag.
const (
	ticketHead      = 8 + 4
	maxTicketLength = 1024
	transferSuffix  = "/transfer"
	notedSuffix     = "-noted" + transferSuffix // the bar has a note, for which a ticket has no room
)

func newTransferStandIn(process string, d time.Duration, note string) store.StandIn {
	suffix := transferSuffix
	if note != "" {
		suffix = notedSuffix
	}
	return store.StandIn{Owner: process + ":" + rand.Text()[:13] + suffix, TTL: d, Note: note}
}

// isTransferStandIn reports whether Transfer could have made bar. Anyone can compute a checksum.
func isTransferStandIn(standIn store.StandIn) bool {
	_, _, isHolder := store.ParseOwner(standIn.Owner)
	return strings.HasPrefix(standIn.Owner, scripts.OwnerPrefix) && strings.HasSuffix(standIn.Owner, transferSuffix) &&
		!isHolder && minTime <= standIn.TTL && standIn.TTL <= maxLease
}

func writeTicket(key string, standIn store.StandIn) string {
	data := binary.BigEndian.AppendUint64(nil, uint64(standIn.TTL))
	data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE([]byte(key+string(data)+standIn.Owner)))
	return base64.RawURLEncoding.EncodeToString(append(data, standIn.Owner...))
}

// readTicket quotes none of a bad ticket, which may be any text of the caller's.
func readTicket(key, ticket string) (store.StandIn, error) {
	if ticket = strings.TrimSpace(ticket); ticket == "" {
		return store.StandIn{}, errs.Invalidf("the ticket is empty")
	}
	if err := within("the length of the ticket", len(ticket), 1, maxTicketLength); err != nil {
		return store.StandIn{}, err
	}
	if data, err := base64.RawURLEncoding.DecodeString(ticket); err == nil && len(data) > ticketHead {
		standIn := store.StandIn{Owner: string(data[ticketHead:]), TTL: time.Duration(binary.BigEndian.Uint64(data))}
		if writeTicket(key, standIn) == ticket && isTransferStandIn(standIn) {
			return standIn, nil
		}
	}
	return store.StandIn{}, errs.Invalidf("the ticket is garbled, or is for another name or Config.Prefix")
}
