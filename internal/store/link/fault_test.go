package link

import (
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
)

func TestWhichErrorRepliesPass(t *testing.T) {
	t.Parallel()
	server := miniredis.RunT(t)
	l := open(t, server.Addr()+"/1", Config{})
	require.NoError(t, ping(t.Context(), l, "key"))
	for text, lasting := range map[string]bool{
		"LOADING Redis is loading the dataset in memory":                       false,
		"ERR Error running script (call to f_1): @user_script:1: -OOM command": false,
		"NOSCRIPT No matching script. Please use EVAL.":                        false, // if no time is left to send the source
		"no upstream host":                   false, // Envoy
		"upstream failure":                   false,
		"ERR Out of memory":                  false, // Dragonfly
		"ERR unknown command 'EVALSHA'":      true,
		"NOPERM no access to the 'BUSY' key": true,
		"ERR unknown command 'AUTH', with args beginning with: 'hunter2'": true,
	} {
		server.SetError(text)
		err := runAll(t.Context(), l, sets("", 1))[0].Err
		require.ErrorIs(t, err, errs.ErrUnavailable, text)
		require.Equal(t, lasting, errs.Lasting(err), text)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
