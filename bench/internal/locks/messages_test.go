package locks

import (
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMessagesAreCountedHoweverReadsSplitThem(t *testing.T) {
	const subscribed = ">3\r\n$9\r\nsubscribe\r\n$1\r\nc\r\n:1\r\n"
	const message = ">3\r\n$7\r\nmessage\r\n$1\r\nc\r\n$1\r\n0\r\n"
	const invalidation = ">2\r\n$10\r\ninvalidate\r\n*1\r\n$1\r\nk\r\n"
	stream := []byte(subscribed + strings.Repeat(message, 2) + invalidation)

	for size := 1; size <= len(stream); size++ {
		client, server := net.Pipe()
		go func() {
			for chunk := range slices.Chunk(stream, size) {
				_, _ = server.Write(chunk)
			}
			_ = server.Close()
		}()
		var messages MessageCounter
		read, err := io.ReadAll(&countingConn{Conn: client, messages: &messages})
		require.NoError(t, err)
		require.Equal(t, stream, read)
		require.EqualValues(t, 3, messages.Load(), "reads of %d bytes", size)
	}
}
