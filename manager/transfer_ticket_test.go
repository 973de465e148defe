package manager

import (
	"encoding/base64"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store"
)

// FuzzReadTicket reads any text as a ticket.
func FuzzReadTicket(f *testing.F) {
	good := writeTicket("job", store.StandIn{Owner: "actorlock/host/1/A:B/transfer", TTL: time.Minute})
	for _, seed := range []string{"", good, " " + good + "\r\n", good[1:], good + "=", good[:20] + "\n" + good[20:], strings.Repeat("A", 2000)} {
		f.Add("job", seed)
	}
	f.Fuzz(func(t *testing.T, key, ticket string) {
		standIn, err := readTicket(key, ticket)
		if err != nil {
			require.ErrorIs(t, err, ErrInvalid)
			require.Less(t, len(err.Error()), 100, "it quotes none of the ticket")
			return
		}
		require.Equal(t, strings.TrimSpace(ticket), writeTicket(key, standIn))
	})
}

// FuzzForgedTicket gets past the checksum, which anyone can compute.
func FuzzForgedTicket(f *testing.F) {
	f.Add("job", "actorlock/host/1/A:B/transfer", int64(time.Minute))
	f.Add("job", "actorlock/host/1/A:1798283170080974", int64(time.Minute))
	f.Add("job", "actorlock/host:a/1/b/transfer", int64(time.Minute)) // it reads as a share
	f.Add("job", "another client/transfer", int64(time.Minute))
	for _, ttl := range []time.Duration{-1, 0, minTime - 1, maxLease + 1} {
		f.Add("job", "actorlock/host/1/A:B/transfer", int64(ttl))
	}
	f.Fuzz(func(t *testing.T, key, owner string, ttl int64) {
		standIn, err := readTicket(key, writeTicket(key, store.StandIn{Owner: owner, TTL: time.Duration(ttl)}))
		if err != nil {
			require.ErrorIs(t, err, ErrInvalid)
			return
		}
		// It can name only a reservation that Transfer could have made.
		_, _, isHolder := store.ParseOwner(standIn.Owner)
		require.False(t, isHolder)
		require.True(t, strings.HasPrefix(standIn.Owner, "actorlock/"))
		require.NoError(t, within("the TTL", standIn.TTL, minTime, maxLease))
	})
}

// FuzzTicketRoundTrip writes a ticket, and reads it whole, for another key, and with one byte changed.
func FuzzTicketRoundTrip(f *testing.F) {
	f.Add("job", "other", "host", "note", uint64(time.Minute), uint16(0), byte(1))
	f.Add("{a}\x00\xff", "", "é:/", "", uint64(0), uint16(40), byte(0x80))
	f.Fuzz(func(t *testing.T, key, suffix, host, note string, ttl uint64, at uint16, flip byte) {
		process := "actorlock/" + host[:min(len(host), 255)] + "/1/A"
		standIn := newTransferStandIn(process, minTime+time.Duration(ttl%uint64(maxLease-minTime+1)), note)
		ticket := writeTicket(key, standIn)
		require.Equal(t, url.QueryEscape(ticket), ticket)
		require.False(t, strings.HasPrefix(ticket, "-"))
		got, err := readTicket(key, ticket)
		require.NoError(t, err)
		require.Equal(t, store.StandIn{Owner: standIn.Owner, TTL: standIn.TTL}, got)

		if suffix != "" {
			_, err = readTicket(key+suffix, ticket)
			require.ErrorIs(t, err, ErrInvalid)
		}
		if data, _ := base64.RawURLEncoding.DecodeString(ticket); flip != 0 {
			data[int(at)%len(data)] ^= flip
			_, err = readTicket(key, base64.RawURLEncoding.EncodeToString(data))
			require.ErrorIs(t, err, ErrInvalid)
		}
	})
}
