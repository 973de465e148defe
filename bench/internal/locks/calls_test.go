package locks

import (
	"fmt"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

type sink struct{ net.Conn }

func (sink) Write(p []byte) (int, error) { return len(p), nil }

func TestABatchCountsOnceForEachLockHoweverWritesSplitIt(t *testing.T) {
	var stream []byte
	for _, command := range [][]string{
		{"SET", "a", "token", "NX"},
		{"SUBSCRIBE", "a:queue"},
		{"EVAL", "return 1\r\n*1\r\n", "4", "a", "a:queue", "b", "b:queue", ""},
	} {
		stream = fmt.Appendf(stream, "*%d\r\n", len(command))
		for _, argument := range command {
			stream = fmt.Appendf(stream, "$%d\r\n%s\r\n", len(argument), argument)
		}
	}

	for size := 1; size <= len(stream); size++ {
		conn := &callingConn{Conn: sink{}, calls: NewCallCounter([]string{"a", "b"})}
		for chunk := range slices.Chunk(stream, size) {
			_, err := conn.Write(chunk)
			require.NoError(t, err)
		}
		require.EqualValues(t, 1+1+2, conn.calls.Load(), "writes of %d bytes", size)
	}
}
