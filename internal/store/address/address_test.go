package address

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
)

func TestURLsAsPeopleWriteThem(t *testing.T) {
	type parsed struct {
		addrs          []string
		user, password string
		db             int
		tls            bool
	}
	one := []string{"cache:6379"}
	local := []string{"localhost:6379"}
	for url, want := range map[string]parsed{
		"cache":                           {addrs: one},
		"cache:6379":                      {addrs: one},
		" \tredis://cache:6379/\r\n":      {addrs: one},
		`"redis://cache"`:                 {addrs: one},
		"REDIS://cache/2":                 {addrs: one, db: 2},
		"cache:6379/2/":                   {addrs: one, db: 2},
		"valkey://cache?db=2":             {addrs: one, db: 2},
		"rediss://cache":                  {addrs: one, tls: true},
		":6380":                           {addrs: []string{"localhost:6380"}},
		"redis://":                        {addrs: local},
		"redis:///2":                      {addrs: local, db: 2},
		"redis://:secret@/1":              {addrs: local, password: "secret", db: 1},
		"rediss://me:secret@?db=1":        {addrs: local, user: "me", password: "secret", db: 1, tls: true},
		"[::1]":                           {addrs: []string{"[::1]:6379"}},
		"redis://me:p%40ss%2F%23@cache":   {addrs: one, user: "me", password: "p@ss/#"},
		"redis://:p@ss,word@cache":        {addrs: one, password: "p@ss,word"},
		"redis://:a,b=c@cache":            {addrs: one, password: "a,b=c"},
		"me:pass@cache":                   {addrs: one, user: "me", password: "pass"},
		"redis://a:1, b:2?addr=c":         {addrs: []string{"a:1", "b:2", "c:6379"}},
		"redis://a?master_set=m&addr=b:9": {addrs: []string{"a:26379", "b:9"}},
		"unix:///var/run/redis.sock?db=1": {addrs: []string{"/var/run/redis.sock"}, db: 1},
	} {
		opt, err := Parse(url)
		require.NoError(t, err, url)
		require.Equal(t, want, parsed{opt.InitAddress, opt.Username, opt.Password, opt.SelectDB, opt.TLSConfig != nil}, url)
	}
}

func TestSentinelsGetTLSAndTheirOwnPassword(t *testing.T) {
	opt, err := Parse("rediss://:data@a?master_set=m&sentinel_username=me&sentinel_password=watch")
	require.NoError(t, err)
	require.Equal(t, []string{"data", "me", "watch"}, []string{opt.Password, opt.Sentinel.Username, opt.Sentinel.Password})
	require.Equal(t, "a", opt.TLSConfig.ServerName)
	require.Empty(t, opt.Sentinel.TLSConfig.ServerName, "the link chooses each sentinel's name")
}

func TestBrokenURLsNameTheCauseAndNeverThePassword(t *testing.T) {
	for url, want := range map[string]string{
		"":                                     "is empty",
		"  ":                                   "is empty",
		":hunter2@":                            "has no host",
		"/2":                                   "has no host",
		"redis://:hunter2@,b":                  "has no host",
		"redis:///run/redis.sock":              "database number",
		"redis://a,,b":                         "has no host",
		"unix://":                              "no socket path",
		"http://:hunter2@cache":                "must start with",
		"redis-sentinel://:hunter2@cache":      "master_set",
		"redis://:hunter2/x@cache":             "percent-encode",
		"redis://me:1/hunter2@cache":           "percent-encode",
		"redis://:hunter2#x@cache":             "percent-encode",
		"redis://:x?hunter2@cache":             "percent-encode",
		"redis://:hunter2%zz@cache":            "percent-encode",
		"redis://me:hunter2":                   "host or port",
		"redis://:hunter2@cache:99999":         "port outside",
		"redis://:hunter2@cache/one":           "database number",
		"redis://:hunter2@cache/-1":            "database number",
		"redis://cache?password=hunter2":       `parameter "password"`,
		"redis:/cache:6379":                    "must start with",
		"redis://cache?db=1&db=2":              "two values for db",
		"unix://:1?hunter2@/run/redis":         "percent-encode",
		"redis://a?master_name=m&master_set=m": "both master_name and master_set",
		"redis://cache?pool_sise=5":            `parameter "pool_sise"`,
		"redis://cache?dial_timeout=soon":      "dial_timeout that is not a duration",
		"rediss://cache?skip_verify=yes":       "neither true nor false",
		"redis://cache?masterset=hunter2":      "master_set",

		"rediss://cache?ssl_cert_reqs=hunter2":                     "none of required, optional and none",
		"redis://cache?ssl_cert_reqs=required":                     "must start with rediss://",
		"rediss://cache?ssl_cert_reqs=required&skip_verify":        "disagree",
		"rediss://cache?ssl_cert_reqs=none&skip_verify=false":      "disagree",
		"rediss://cache?ssl_cert_reqs=none&ssl_cert_reqs=required": "two values",
		"rediss://cache?ssl_ca_certs=/hunter2.pem":                 "Config.ClientOption",

		"cache:6380,password=hunter2=,ssl=True,abortConnect=False": "rediss://:PASSWORD@host:6380",
		"cache:6380, Password = a/b@hunter2#, ssl=True":            "connection string",
		"rediss://cache:6380,ssl=True,password=hunter2":            "connection string",
		"password=hunter2,cache:6380":                              "connection string",
		"cache:6380;password=hunter2":                              "connection string",
		"cache,token=hunter2":                                      "connection string",
		"redis://a,redis://:hunter2@b":                             "several URLs",
		"redis://:hunter2@a:1/0 rediss://b":                        "several URLs",
	} {
		_, err := Parse(url)
		require.ErrorIs(t, err, errs.ErrInvalid, url)
		require.ErrorContains(t, err, want, url)
		require.ErrorContains(t, err, "a right one is redis://", url)
		require.NotContains(t, err.Error(), "hunter2", url)
	}
}

func TestGoRedisURLsWorkAsTheyAre(t *testing.T) {
	plain, err := Parse("redis://me:secret@cache:6380/2")
	require.NoError(t, err)
	for _, query := range []string{
		"pool_size=20&min_idle_conns=2&max_retries=-1&min_retry_backoff=8ms&read_timeout=3&pool_fifo=true&conn_max_lifetime=1h",
		"max_redirects=8&read_only=true&route_by_latency=1&failing_timeout_seconds=15",
		"dial_timeout=-1&write_timeout=0&db=&protocol=3",
	} {
		opt, err := Parse("redis://me:secret@cache:6380/2?" + query)
		require.NoError(t, err, query)
		opt.DisableRetry = plain.DisableRetry
		require.Equal(t, plain, opt, query)
	}

	opt, err := Parse("rediss://cache?dial_timeout=3&write_timeout=1.5s&tls_verify_node_host=1&client_name=me@web")
	require.NoError(t, err)
	require.Equal(t, []time.Duration{3 * time.Second, 1500 * time.Millisecond}, []time.Duration{opt.Dialer.Timeout, opt.ConnWriteTimeout})
	require.Equal(t, []string{"", "me@web"}, []string{opt.TLSConfig.ServerName, opt.ClientName})

	opt, err = Parse("redis://watcher:watch@a:26379/1?master_name=m&addr=b:26379&username=me&password=d@ta&replica_only=false")
	require.NoError(t, err)
	require.Equal(t, []string{"a:26379", "b:26379"}, opt.InitAddress)
	require.Equal(t, []string{"m", "watcher", "watch", "me", "d@ta"},
		[]string{opt.Sentinel.MasterSet, opt.Sentinel.Username, opt.Sentinel.Password, opt.Username, opt.Password})
}

func TestPythonURLsWorkAsTheyAre(t *testing.T) {
	for query, skips := range map[string]bool{
		"ssl_cert_reqs=required":              false,
		"ssl_cert_reqs=CERT_REQUIRED":         false,
		"ssl_cert_reqs=optional":              false,
		"ssl_cert_reqs=":                      false,
		"ssl_cert_reqs=none":                  true,
		"ssl_cert_reqs=CERT_NONE&skip_verify": true,
		"ssl_check_hostname=False":            false,
		"socket_timeout=0.5&health_check_interval=30&retry_on_timeout=True&decode_responses=True": false,
	} {
		opt, err := Parse("rediss://cache?master_set=m&" + query)
		require.NoError(t, err, query)
		require.Equal(t, skips, opt.TLSConfig.InsecureSkipVerify, query)
		require.Equal(t, skips, opt.Sentinel.TLSConfig.InsecureSkipVerify, query)
	}
}

// FuzzParse puts a password, with anything around it and nothing escaped, before the @.
func FuzzParse(f *testing.F) {
	const secret = "hunter2"
	f.Add("redis://me", "", "", "cache:6379/0")
	f.Add("rediss://", "1?", "=x", "a,[::1]:1?addr=c&dial_timeout=5&skip_verify")
	f.Add("unix://", "1?db=1&", "/", "/run/redis.sock?db=1")
	f.Add("", "%", "#", "a?master_name=m&password=x&pool_size=1")
	f.Add("valkey://", "a@b/", ",ssl=", "a?master_set=m&sentinel_password=x")
	f.Fuzz(func(t *testing.T, start, before, after, rest string) {
		for _, url := range []string{start + before + after + rest, start + ":" + before + secret + after + "@" + rest} {
			opt, err := Parse(url)
			if err == nil {
				require.NotEmpty(t, opt.InitAddress, url)
				continue
			}
			require.ErrorIs(t, err, errs.ErrInvalid, url)
			if !strings.Contains(start+before+after+rest, secret) {
				require.NotContains(t, err.Error(), secret, url)
			}
		}
	})
}
