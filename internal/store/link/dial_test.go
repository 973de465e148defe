package link

import (
	"context"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

func TestASilentAddressOfAHostDoesNotUseUpTheDial(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	const silent = "127.0.0.2"
	l := open(t, strings.Replace(server.URL(), "127.0.0.1", "redis.test", 1), Config{
		Timeout: 2 * time.Second,
		ClientOption: func(opt *rueidis.ClientOption) {
			opt.Dialer.Resolver = resolver(net.ParseIP(silent), net.IPv4(127, 0, 0, 1))
			opt.Dialer.ControlContext = func(ctx context.Context, _, addr string, _ syscall.RawConn) error {
				if hostOf(addr) == silent {
					<-ctx.Done()
				}
				return ctx.Err()
			}
		},
	})
	require.NoError(t, ping(t.Context(), l, "key"))
}

// resolver answers in memory, with the same IPv4 addresses for every name.
func resolver(ips ...net.IP) *net.Resolver {
	serve := func(conn net.Conn) {
		defer func() { _ = conn.Close() }()
		var size uint16
		if binary.Read(conn, binary.BigEndian, &size) != nil {
			return
		}
		query := make([]byte, size)
		if _, err := io.ReadFull(conn, query); err != nil {
			return
		}
		const header, typeA = 12, 1
		question := query[header : header+slices.Index(query[header:], 0)+5] // a name, a type and a class
		reply := slices.Concat(query[:2], []byte{0x81, 0x80, 0, 1, 0, 0, 0, 0, 0, 0}, question)
		if question[len(question)-3] == typeA {
			reply[7] = byte(len(ips))
			for _, ip := range ips {
				reply = slices.Concat(reply, []byte{0xc0, header, 0, typeA, 0, 1, 0, 0, 0, 60, 0, 4}, ip.To4())
			}
		}
		_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
	}
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go serve(theirs)
		return ours, nil
	}}
}

// A failed handshake closes its socket, which must not hide why it failed.
func TestEveryFailedDialNamesItsCause(t *testing.T) {
	t.Parallel()
	url := "redis://:wrong@" + redistest.NewServer(t, "--requirepass", "right").Addr()
	var dials sync.WaitGroup
	for range 200 {
		l := open(t, url, Config{Logger: slog.New(slog.DiscardHandler)})
		dials.Go(func() { assert.ErrorContains(t, ping(t.Context(), l, "key"), "WRONGPASS") })
	}
	dials.Wait()
}
