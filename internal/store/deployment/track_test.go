package deployment_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

func TestTrackSaysWhetherTheNextWriteWillBeHeard(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	hints := make(chan bool, 100)
	defer open(t, config(), server.URL()).Track("job", func(tracked bool) { hints <- tracked })()
	require.True(t, receive(t, hints))
	require.NoError(t, server.Do("SET", "job", "").Error())
	require.True(t, receive(t, hints))

	require.NoError(t, server.Do("ACL", "SETUSER", "default", "-pttl").Error())
	require.NoError(t, server.Do("DEL", "job").Error())
	require.False(t, receive(t, hints), "the key could not be read again")
}
