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

// A ticket names the stand-in that a transfer has left in Redis. It is URL-safe base64 of
//
//	the stand-in's TTL, in nanoseconds       8 bytes
//	a CRC of the key, the TTL and the owner  4 bytes
//	the stand-in's owner                     the rest
//
// Tickets wait in queues while programs are upgraded, so this is a stable format.
// The TTL's first byte is 0, so no ticket starts with a dash and passes for a flag.
const (
	// ticketHead is how many bytes come before the owner.
	ticketHead      = 8 + 4
	maxTicketLength = 1024

	// transferSuffix ends the owner of every stand-in that a transfer leaves.
	transferSuffix = "/transfer"
	// notedSuffix ends it if the stand-in has a note. A ticket has no room for the note itself, so
	// this tells Resume to read it from Redis.
	notedSuffix = "-noted" + transferSuffix
)

// newTransferStandIn returns a stand-in that lasts for d, with an owner that no other has.
func newTransferStandIn(process string, d time.Duration, note string) store.StandIn {
	suffix := transferSuffix
	if note != "" {
		suffix = notedSuffix
	}
	random := rand.Text()[:13]
	return store.StandIn{Owner: process + ":" + random + suffix, TTL: d, Note: note}
}

// isTransferStandIn reports whether Transfer could have made standIn. A good checksum does not show
// that, since anyone can compute one, and a made-up ticket could name a live holder.
func isTransferStandIn(standIn store.StandIn) bool {
	_, _, isHolder := store.ParseOwner(standIn.Owner)
	isOurs := strings.HasPrefix(standIn.Owner, scripts.OwnerPrefix)
	isTransfer := strings.HasSuffix(standIn.Owner, transferSuffix)
	ttlInBounds := minTime <= standIn.TTL && standIn.TTL <= maxLease
	return isOurs && isTransfer && !isHolder && ttlInBounds
}

// writeTicket returns the ticket for a stand-in at key.
func writeTicket(key string, standIn store.StandIn) string {
	data := binary.BigEndian.AppendUint64(nil, uint64(standIn.TTL))
	checksum := crc32.ChecksumIEEE([]byte(key + string(data) + standIn.Owner))
	data = binary.BigEndian.AppendUint32(data, checksum)
	data = append(data, standIn.Owner...)
	return base64.RawURLEncoding.EncodeToString(data)
}

// readTicket returns the stand-in that a ticket for key names, without its note. Its errors quote
// nothing of a bad ticket, which may be any text of the caller's.
func readTicket(key, ticket string) (store.StandIn, error) {
	ticket = strings.TrimSpace(ticket)
	if ticket == "" {
		return store.StandIn{}, errs.Invalidf("the ticket is empty")
	}
	if err := within("the length of the ticket", len(ticket), 1, maxTicketLength); err != nil {
		return store.StandIn{}, err
	}
	standIn, ok := decodeTicket(key, ticket)
	if !ok || !isTransferStandIn(standIn) {
		return store.StandIn{}, errs.Invalidf("the ticket is garbled, or is for another name or Config.Prefix")
	}
	return standIn, nil
}

// decodeTicket undoes writeTicket. It reports false if writeTicket could not have written ticket for key.
func decodeTicket(key, ticket string) (standIn store.StandIn, ok bool) {
	data, err := base64.RawURLEncoding.DecodeString(ticket)
	if err != nil || len(data) <= ticketHead {
		return store.StandIn{}, false
	}
	standIn.TTL = time.Duration(binary.BigEndian.Uint64(data))
	standIn.Owner = string(data[ticketHead:])
	// To write the ticket again tests its checksum, and with that its key.
	return standIn, writeTicket(key, standIn) == ticket
}
