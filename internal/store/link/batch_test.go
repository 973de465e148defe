package link

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/scripts"
)

// readAll replies with the value of each key, or "absent".
var readAll = script(`
local values = {}
for i, key in ipairs(KEYS) do
  values[i] = redis.call('GET', key) or 'absent'
end
return values`)

// A reading is what came of reading some keys in one batch.
type reading struct {
	values []string // by key: its value, or the error
	calls  []int    // how many names each call had, with those that were sent again
}

func readTogether(t *testing.T, l *Link, keys ...string) reading {
	r := reading{values: make([]string, len(keys))}
	l.Send(t.Context(), &Batch{
		Keys: keys,
		Encode: func(call *Call, names []int) {
			*call = Call{Script: readAll}
			for _, name := range names {
				call.Keys = append(call.Keys, keys[name])
			}
			r.calls = append(r.calls, len(names))
		},
		Receive: func(names []int, result Result) {
			values, _ := result.Message.AsStrSlice()
			for i, name := range names {
				if result.Err != nil {
					r.values[name] = result.Err.Error()
				} else {
					r.values[name] = values[i]
				}
			}
		},
	})
	return r
}

func TestACallOnAClusterHasTheNamesOfOneSlot(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	node := redistest.Must(t, redistest.StartOneNodeCluster)
	require.NoError(t, node.Do("SCRIPT", "LOAD", readAll.Source).Error())
	got := readTogether(t, open(t, node.URL(), Config{}), "{a}1", "{b}1", "{a}2", "{b}2", "{a}3")
	require.ElementsMatch(t, []int{3, 2}, got.calls)
}

func TestOneDeniedNameFailsNoOtherOfItsCall(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	require.NoError(t, server.Do("ACL", "SETUSER", "default", "resetkeys", "~ours*").Error())
	got := readTogether(t, open(t, server.URL(), Config{}), "ours1", "theirs", "ours2")
	require.Equal(t, "absent", got.values[0])
	require.Contains(t, got.values[1], "NOPERM")
	require.Equal(t, "absent", got.values[2])
}

// Redis 6.2 says ASK if any one key of a call has left. The rest are still here, and the
// other node would call them absent.
func TestAnAskForSeveralNamesIsNotFollowed(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	node := redistest.Must(t, redistest.StartOneNodeCluster)
	asksOfSeveral := script(`if KEYS[2] then return redis.error_reply('ASK 1 ` + node.Addr() + `') end return 1`)
	keys := []string{"{a}1", "{a}2"}
	open(t, node.URL(), Config{}).Send(t.Context(), &Batch{
		Keys: keys,
		Encode: func(call *Call, names []int) {
			*call = Call{Script: asksOfSeveral, Keys: keys[names[0] : names[0]+len(names)]}
		},
		Receive: func(_ []int, result Result) { require.NoError(t, result.Err) },
	})
	askings, err := node.Calls("asking")
	require.NoError(t, err)
	require.Zero(t, askings)
}

func TestRedirectionsEnd(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	node := redistest.Must(t, redistest.StartOneNodeCluster)
	endless := script(`return redis.error_reply('ASK 1 ` + node.Addr() + `')`)
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	copies := 0
	open(t, node.URL(), Config{}).Send(ctx, &Batch{
		Keys: []string{"job"},
		Encode: func(call *Call, _ []int) {
			*call = Call{Script: endless, Keys: []string{"job"}}
			copies++
			if copies > maxRedirections+2 { // one more carries the script's source
				giveUp()
			}
		},
		Receive: func(_ []int, result Result) {
			require.ErrorContains(t, result.Err, "ASK")
			require.False(t, errs.Lasting(result.Err))
		},
	})
	require.NoError(t, ctx.Err(), "the call was sent %d times", copies)
}

func TestAWriteIsConfirmedThoughTheCallsBehindItWroteNothing(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	l := open(t, server.URL(), Config{Replicas: 1})
	// A WAIT that is denied shows at once that it was sent.
	require.NoError(t, server.Do("ACL", "SETUSER", "default", "-wait").Error())
	results := sendSingly(t.Context(), l, sets("", 3), func(names []int, _ Result) bool { return names[0] == 0 })
	require.ErrorContains(t, results[0].Unconfirmed, "WAIT")
}

func TestOnlyAnErrorReplyBeforeTheScriptProvesThatNothingRan(t *testing.T) {
	t.Parallel()
	l := open(t, redistest.NewServer(t).URL(), Config{})
	replying := func(text string) *scripts.Script { return script(`return redis.error_reply('` + text + `')`) }
	for _, text := range []string{"NOPERM no access to a key", "NOPERM no right to a command script: 1f, on @user_script:9."} {
		err := runAll(t.Context(), l, []Call{{Script: replying(text), Keys: []string{"job"}}})[0].Err
		require.ErrorContains(t, err, text)
		require.Equal(t, !strings.Contains(text, "user_script"), errs.Unsent(err), text)
	}
}
