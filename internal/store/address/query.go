package address

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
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
)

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
