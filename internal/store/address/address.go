// Package address reads a Redis URL as people write it.
package address

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
)

var (
	schemes    = []string{"redis", "rediss", "valkey", "valkeys", "unix"}
	parameters = strings.Fields(`addr client_name db dial_timeout master_name master_set protocol
		sentinel_password sentinel_username skip_verify ssl_cert_reqs tls_verify_node_host write_timeout`)
	// ignored are the parameters of go-redis and rueidis that tune what we do not have:
	// pools, retries, buffers, a cache, and reading from replicas.
	ignored = strings.Fields(`auth_empty_password client_cache conn_max_idle_time conn_max_lifetime conn_max_lifetime_jitter
		conn_max_lifetime_reap_interval context_timeout_enabled dialer_retries dialer_retry_timeout disableIdentity
		disable_identity failing_timeout_seconds identitySuffix identity_suffix idle_timeout max_active_conns
		max_concurrent_dials max_conn_age max_idle_conns max_redirects max_retries max_retry_backoff min_idle_conns
		min_retry_backoff pipeline_min_idle_conns pipeline_pool_size pipeline_read_buffer_size pipeline_write_buffer_size
		pool_fifo pool_size pool_timeout read_buffer_size read_only read_timeout replica_only route_by_latency
		route_by_latency_tolerance route_randomly sentinel_auth_empty_password unstable_resp3 use_disconnected_replicas write_buffer_size`)

	// connectionString matches the form of StackExchange.Redis, which Azure's portal gives.
	connectionString = regexp.MustCompile(`(?i)^([^@?]*[,;])?\s*(password|user|ssl|abortConnect)\s*=`)
	secondURL        = regexp.MustCompile(`(?i)[,;\s](rediss?|valkeys?|unix)://`)

	errEscape           = errors.New("cannot be read: percent-encode any / ? # @ % or space in the password")
	errConnectionString = errors.New("is a connection string: write host:6380,password=PASSWORD,ssl=True " +
		"as rediss://:PASSWORD@host:6380, and percent-encode any / ? # or % in the password")
)

// Parse reads a URL. No error quotes more than the name of a parameter: in a
// broken URL, any other part may be the password.
func Parse(text string) (rueidis.ClientOption, error) {
	opt, err := readURL(text)
	if err != nil {
		return opt, errs.Invalidf("the Redis URL %v; a right one is redis://user:password@localhost:6379/0", err)
	}
	return opt, nil
}

func readURL(text string) (opt rueidis.ClientOption, err error) {
	u, hosts, err := splitURL(text)
	if err != nil {
		return opt, err
	}
	query, err := readQuery(u.RawQuery)
	if err != nil {
		return opt, err
	}
	u.RawQuery = query.Encode()
	if u.Scheme != "unix" {
		u.Path = strings.TrimRight(u.Path, "/")
	}
	if opt, err = rueidis.ParseURL(u.String()); err != nil || opt.SelectDB < 0 {
		return opt, errors.New("has a bad database number")
	}
	if err := applyCertReqs(query, opt.TLSConfig); err != nil {
		return opt, err
	}
	if u.Scheme == "unix" {
		if u.Path == "" {
			return opt, errors.New("has no socket path")
		}
		opt.ForceSingleClient = true
		return opt, nil
	}

	port, watch := "6379", &opt.Sentinel
	watch.Username, watch.Password = query.Get("sentinel_username"), query.Get("sentinel_password")
	if query.Has("master_name") { // go-redis's form, in which what comes before the @ is for the sentinels
		watch.MasterSet, watch.Username, watch.Password = query.Get("master_name"), opt.Username, opt.Password
		opt.Username, opt.Password = query.Get("username"), query.Get("password")
	} else if watch.MasterSet != "" {
		port = "26379"
	}
	if opt.TLSConfig != nil {
		watch.TLSConfig = opt.TLSConfig.Clone()
		watch.TLSConfig.ServerName = "" // a name here would pass for one that the user chose
		if each, _ := strconv.ParseBool(query.Get("tls_verify_node_host")); each {
			opt.TLSConfig.ServerName = ""
		}
	}
	opt.InitAddress = nil
	for _, host := range append(hosts, query["addr"]...) {
		addr, err := complete(host, port)
		if err != nil {
			return opt, err
		}
		opt.InitAddress = append(opt.InitAddress, addr)
	}
	return opt, nil
}

// readQuery checks the parameters, and returns them as rueidis reads them.
func readQuery(text string) (url.Values, error) {
	query, err := url.ParseQuery(text)
	goRedis := query.Get("master_name") != ""
	for name, values := range query {
		value := values[0]
		login := name == "username" || name == "password"
		known := slices.Contains(parameters, name) || (goRedis && login)
		_, notBool := strconv.ParseBool(cmp.Or(value, "true"))
		switch {
		case slices.Contains(ignored, name) || slices.Contains(ignoredPython, name):
		case !known && strings.Contains(text, "@"): // the ? may be a password's
			return nil, errEscape
		case slices.Contains(pythonFiles, name):
			return nil, fmt.Errorf("has the parameter %s, but certificates are not read from a URL: "+
				"set them in Config.ClientOption, or with the command's -cacert, -cert and -key", name)
		case !known:
			return nil, fmt.Errorf("has the parameter %.30q, which is none of %s, nor one of go-redis's", name, strings.Join(parameters, ", "))
		case name != "addr" && len(slices.Compact(values)) > 1: // rueidis would take the first, and go-redis the last
			return nil, fmt.Errorf("has two values for %s", name)
		case goRedis && (name == "master_set" || strings.HasPrefix(name, "sentinel_")):
			return nil, fmt.Errorf("has both master_name and %s, which differ on where the sentinels' password goes", name)
		case strings.Contains(name, "verify") && notBool != nil:
			return nil, fmt.Errorf("has a %s that is neither true nor false", name)
		case value == "" && name != "skip_verify" && name != "addr":
			delete(query, name)
		case strings.HasSuffix(name, "_timeout"):
			if _, err := strconv.Atoi(value); err == nil {
				value += "s"
			}
			d, err := time.ParseDuration(value)
			if err != nil {
				return nil, fmt.Errorf("has a %s that is not a duration such as 5s", name)
			}
			query.Set(name, max(d, 0).String()) // go-redis's -1, for none, gets the default
		}
	}
	if err != nil {
		return nil, errors.New("has parameters that cannot be read")
	}
	return query, nil
}

// splitURL parses text with the first of its comma-separated hosts, and returns them all.
func splitURL(text string) (*url.URL, []string, error) {
	text = strings.Trim(text, " \t\r\n\ufeff\u00a0\"'")
	switch {
	case text == "":
		return nil, nil, errors.New("is empty")
	case connectionString.MatchString(text):
		return nil, nil, errConnectionString
	case secondURL.MatchString(text):
		return nil, nil, errors.New("is several URLs: write redis://a,b for a Cluster or for sentinels, " +
			"and give independent servers to OpenRedlock")
	}
	scheme, rest, hasScheme := strings.Cut(text, "://")
	if !hasScheme && !strings.Contains(text, ":/") {
		scheme, rest = "redis", text
	}
	if scheme = strings.ToLower(scheme); !slices.Contains(schemes, scheme) {
		return nil, nil, errors.New("must start with redis://, rediss:// or unix:// (for Sentinel, add ?master_set=NAME)")
	}
	end := strings.IndexAny(rest+"/", "/?#")
	authority, tail := rest[:end], rest[end:]
	// Only in a parameter's value can a later @ be anything but the end of the password.
	if path, _, _ := strings.Cut(tail, "="); strings.Contains(tail, "#") || (scheme != "unix" && strings.Contains(path, "@")) {
		return nil, nil, errEscape
	}
	at := strings.LastIndexByte(authority, '@') + 1
	hosts := strings.Split(authority[at:], ",")
	// Other clients read redis:// as localhost. Without a scheme, /2 is more likely a mistake.
	if hasScheme && scheme != "unix" && authority[at:] == "" {
		hosts[0] = "localhost"
	}
	if _, err := complete(hosts[0], "6379"); err != nil && scheme != "unix" {
		return nil, nil, err
	}
	u, err := url.Parse(scheme + "://" + authority[:at] + strings.TrimSpace(hosts[0]) + tail)
	if err != nil {
		return nil, nil, errEscape
	}
	return u, hosts, nil
}

// complete returns host as host:port.
func complete(host, defaultPort string) (string, error) {
	host = strings.TrimSpace(host)
	u, err := url.Parse("//" + host)
	switch {
	case host == "":
		return "", errors.New("has no host")
	case strings.Contains(host, "="):
		return "", errConnectionString
	case err != nil || (strings.Contains(u.Hostname(), ":") && host[0] != '['):
		return "", errors.New("has a host or port that cannot be read")
	}
	name := cmp.Or(u.Hostname(), "localhost") // ":6379", as net.Dial reads it
	number, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPort), 10, 16)
	if err != nil || number == 0 {
		return "", errors.New("has a port outside 1 to 65535")
	}
	return net.JoinHostPort(name, strconv.FormatUint(number, 10)), nil
}
