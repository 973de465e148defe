package link

import (
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/internal/store"
)

func TestKvrocksIsOneServerThatEvictsNothing(t *testing.T) {
	t.Parallel()
	l := open(t, redistest.NewKvrocks(t), Config{})
	require.Equal(t, store.Peer{Kind: store.OneServer, Keeps: true}, peerOf(t, l, "key"))
}

func TestAProxyInFrontOfKvrocksDoesNotPassForIt(t *testing.T) {
	t.Parallel()
	const unknownCommand = "-ERR unknown command\r\n"
	for what, c := range map[string]struct {
		replies map[string]string // to CLIENT
		want    store.Kind
	}{
		"the server":     {map[string]string{"ID": ":7\r\n", "INFO": "+id=7 fd=5\r\n"}, store.OneServer},
		"an id made up":  {map[string]string{"ID": ":7\r\n", "INFO": "+id=72 fd=5\r\n"}, store.Unknown},
		"no CLIENT INFO": {map[string]string{"ID": ":7\r\n", "INFO": unknownCommand}, store.Unknown},
		"no CLIENT ID":   {map[string]string{"ID": unknownCommand, "INFO": "+id=0 fd=5\r\n"}, store.Unknown},
	} {
		front := miniredis.RunT(t)
		front.Server().SetPreHook(func(p *server.Peer, command string, args ...string) bool {
			switch {
			case command == "INFO":
				p.WriteBulk("kvrocks_version:2.14.0\r\n")
			case command == "CLIENT" && c.replies[args[0]] != "":
				p.WriteRaw(c.replies[args[0]])
			default:
				return false
			}
			return true
		})
		require.Equal(t, c.want, peerOf(t, open(t, front.Addr(), Config{}), "key").Kind, what)
	}
}
