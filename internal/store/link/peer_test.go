package link

import (
	"cmp"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/internal/store"
)

// lend returns a link on a client with rueidis's defaults.
func lend(t *testing.T, addr string) *Link {
	t.Helper()
	return lendWith(t, addr, Config{})
}

func lendWith(t *testing.T, addr string, cfg Config) *Link {
	t.Helper()
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{addr}})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	cfg.Timeout = cmp.Or(cfg.Timeout, 15*time.Second)
	l := New(client, cfg)
	t.Cleanup(l.Close)
	return l
}

func peerOf(t *testing.T, l *Link, key string) store.Peer {
	t.Helper()
	result := runAll(t.Context(), l, []Call{{Script: set, Keys: []string{key}}})[0]
	require.NoError(t, result.Err)
	return *result.Peer
}

func runIDOf(t *testing.T, s *redistest.Server) string {
	t.Helper()
	info, err := s.Info("server")
	require.NoError(t, err)
	return info["run_id"]
}

func TestAReplyNamesTheIncarnationThatGaveIt(t *testing.T) {
	t.Parallel()
	s := redistest.NewServer(t)
	links := []*Link{open(t, s.URL(), Config{}), open(t, s.URL()+"?protocol=2", Config{}), lend(t, s.Addr())}
	for range 2 {
		for _, l := range links {
			peer := peerOf(t, l, "key")
			require.Equal(t, store.Peer{Kind: store.OneServer, RunID: runIDOf(t, s), Started: peer.Started, Keeps: true}, peer)
			require.WithinDuration(t, time.Now(), peer.Started, time.Minute)

			results, _ := confirmed(t.Context(), l, sets("", 1), false)
			require.Equal(t, peer.RunID, results[0].Peer.RunID)
		}
		s.Kill()
		require.NoError(t, s.Restart())
	}
}

// Otherwise the release of a lock that a restart has taken would pass for a second copy.
func TestACallIsNotWastedOnAConnectionThatHasBroken(t *testing.T) {
	t.Parallel()
	proxy := redistest.NewProxy(t, redistest.NewServer(t).Addr())
	for _, l := range []*Link{open(t, proxy.URL(), Config{}), lend(t, proxy.Addr())} {
		peerOf(t, l, "key")
		conn := l.session.Load().home.shared.Load()
		proxy.Cut()
		<-conn.ctx.Done()
		result := runAll(t.Context(), l, sets("", 1))[0]
		require.NoError(t, result.Err)
		require.False(t, result.Resent)
	}
}

func TestAPeerThatWillNotSayIsTreatedWithCare(t *testing.T) {
	t.Parallel()
	s := redistest.NewServer(t)
	require.NoError(t, s.Do("ACL", "SETUSER", "least", "on", ">secret", "~*", "+eval", "+evalsha", "+set").Error())
	for _, protocol := range []string{"2", "3"} {
		l := open(t, "redis://least:secret@"+s.Addr()+"?protocol="+protocol, Config{})
		require.Equal(t, store.Peer{Kind: store.OneServer}, peerOf(t, l, "key"))
	}
	s = redistest.NewServer(t, "--rename-command", "CLIENT", "")
	require.Equal(t, store.OneServer, peerOf(t, open(t, s.URL(), Config{}), "key").Kind)
}

func TestAProxyDoesNotPassForOneServer(t *testing.T) {
	t.Parallel()
	const unknownCommand = "-ERR unknown command\r\n"
	type answers struct{ name, proto, id, clientID, runID string }
	for what, c := range map[string]struct {
		answers
		want store.Kind
	}{
		"a server":                   {answers{"redis", "2", ":7", ":7\r\n", "abc"}, store.OneServer},
		"a name of its own":          {answers{"envoy-redis-proxy", "3", ":0", ":0\r\n", "abc"}, store.Unknown},
		"passed on without the id":   {answers{"redis", "2", "$-1", "-NOPERM no\r\n", "abc"}, store.Unknown},
		"a made-up id":               {answers{"redis", "2", ":194", ":7\r\n", "abc"}, store.Unknown},
		"only HELLO and INFO passed": {answers{"redis", "2", ":7", unknownCommand, "abc"}, store.Unknown},
		"only HELLO passed, RESP3":   {answers{"redis", "3", ":7", unknownCommand, ""}, store.Unknown},
	} {
		front := miniredis.RunT(t)
		front.Server().SetPreHook(func(p *server.Peer, command string, args ...string) bool {
			switch {
			case command == "HELLO":
				p.WriteRaw("*8\r\n+server\r\n+" + c.name + "\r\n+proto\r\n:" + c.proto + "\r\n+id\r\n" + c.id + "\r\n+mode\r\n+standalone\r\n")
			case command == "CLIENT" && args[0] == "ID":
				p.WriteRaw(c.clientID)
			case command == "INFO":
				p.WriteBulk("run_id:" + c.runID + "\r\nmaxmemory_policy:noeviction\r\n")
			default:
				return false
			}
			return true
		})
		peer := peerOf(t, open(t, front.Addr(), Config{}), "key")
		require.Equal(t, c.want, peer.Kind, what)
		require.Equal(t, c.want != store.Unknown, peer.Keeps, what)
	}
	require.Equal(t, store.OneServer, peerOf(t, open(t, miniredis.RunT(t).Addr(), Config{}), "key").Kind)
}

func TestAPeerThatRejectsRESP3GetsRESP2(t *testing.T) {
	t.Parallel()
	front := miniredis.RunT(t)
	front.Server().SetPreHook(func(p *server.Peer, command string, args ...string) bool {
		reject := command == "HELLO" && len(args) > 0 && args[0] == "3"
		if reject {
			p.WriteError("NOPROTO unsupported protocol version")
		}
		return reject
	})
	peerOf(t, open(t, front.Addr(), Config{}), "key")
}

var setAll = script(`for _, key in ipairs(KEYS) do redis.call('SET', key, '1') end return 1`)

func TestAnAddressThatComesToLeadToAProxyGetsNoBatch(t *testing.T) {
	t.Parallel()
	s, sharder := redistest.NewServer(t), redistest.Must(t, redistest.StartSharder)
	var network redistest.Network
	l := open(t, s.URL(), Config{ClientOption: network.Carry})
	var largest int
	b := &Batch{}
	b.Encode = func(call *Call, names []int) {
		*call = Call{Script: setAll}
		for _, i := range names {
			call.Keys = append(call.Keys, b.Keys[i])
		}
	}
	b.Receive = func(names []int, result Result) {
		if result.Err == nil {
			largest = max(largest, len(names))
		}
	}
	for i := range 50 {
		b.Keys = append(b.Keys, strconv.Itoa(i))
	}
	l.Send(t.Context(), b)
	require.Equal(t, len(b.Keys), largest)

	// The batch is cut for the server, and then finds its connection dead.
	network.Move(s.Addr(), sharder.Addr())
	network.Forget()
	largest = 0
	l.Send(t.Context(), b)
	require.Equal(t, 1, largest)
	for _, key := range b.Keys {
		require.NoError(t, sharder.Shard(key).Do("GET", key).Error())
	}
}

func TestAChangeOfPolicyIsNoticedAndWarnedOfOnce(t *testing.T) {
	t.Parallel()
	s := redistest.NewServer(t, "--maxmemory-policy", "volatile-lru")
	var log strings.Builder // each line is written before the call that caused it returns
	l := open(t, s.URL(), Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	require.True(t, peerOf(t, l, "key").Keeps, "with no limit, nothing is evicted")
	require.Empty(t, log.String())

	for _, limit := range []string{"1gb", "0", "1gb"} {
		require.NoError(t, s.Do("CONFIG", "SET", "maxmemory", limit).Error())
		conn := l.session.Load().home.shared.Load()
		require.Equal(t, limit != "0", peerOf(t, l, "key").Keeps, "not every call asks")
		conn.evictionPolicyDue.Add(-int64(evictionPolicyLife))
		require.Equal(t, limit == "0", peerOf(t, l, "key").Keeps)
	}
	require.NoError(t, ping(t.Context(), l, "ping"))
	require.Equal(t, 1, strings.Count(log.String(), "policy=volatile-lru"))
}
