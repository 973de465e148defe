package address

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	// parameters are those that have an effect.
	parameters = strings.Fields(`addr client_name db dial_timeout master_name master_set protocol
		sentinel_password sentinel_username skip_verify ssl_cert_reqs tls_verify_node_host write_timeout`)
	// ignored are the parameters of go-redis and rueidis that tune what we do not have:
	// pools, retries, buffers, a cache, and reading from replicas.
	ignored = strings.Fields(`
		auth_empty_password client_cache conn_max_idle_time conn_max_lifetime conn_max_lifetime_jitter
		conn_max_lifetime_reap_interval context_timeout_enabled dialer_retries dialer_retry_timeout
		disableIdentity disable_identity failing_timeout_seconds identitySuffix identity_suffix idle_timeout
		max_active_conns max_concurrent_dials max_conn_age max_idle_conns max_redirects max_retries
		max_retry_backoff min_idle_conns min_retry_backoff pipeline_min_idle_conns pipeline_pool_size
		pipeline_read_buffer_size pipeline_write_buffer_size pool_fifo pool_size pool_timeout read_buffer_size
		read_only read_timeout replica_only route_by_latency route_by_latency_tolerance route_randomly
		sentinel_auth_empty_password unstable_resp3 use_disconnected_replicas write_buffer_size`)
)

// readQuery checks the parameters in text, and returns them in the form that rueidis reads.
func readQuery(text string) (url.Values, error) {
	// ParseQuery returns the parameters that it could read. An error about one of those says more
	// than its own, so they are checked first.
	query, parseErr := url.ParseQuery(text)
	form := queryForm{
		goRedis: query.Get("master_name") != "",
		hasAt:   strings.Contains(text, "@"),
	}
	for name, values := range query {
		if slices.Contains(ignored, name) || slices.Contains(ignoredPython, name) {
			continue
		}
		if err := form.checkName(name); err != nil {
			return nil, err
		}
		if err := form.checkValues(name, values); err != nil {
			return nil, err
		}
		if err := normalize(query, name); err != nil {
			return nil, err
		}
	}
	if parseErr != nil {
		return nil, errors.New("has parameters that cannot be read")
	}
	return query, nil
}

// A queryForm is what the checks of one parameter need to know of the whole query.
type queryForm struct {
	// goRedis says that the query has a master_name, as go-redis writes a Sentinel URL. Only then
	// may it have the parameters username and password.
	goRedis bool
	// hasAt says that the query has an @. The ? before it may then be part of a password.
	hasAt bool
}

// checkName returns an error unless name is that of a parameter which has an effect.
func (form queryForm) checkName(name string) error {
	isLogin := name == "username" || name == "password"
	switch {
	case slices.Contains(parameters, name), form.goRedis && isLogin:
		return nil
	case form.hasAt:
		return errEscape // the name may be a piece of the password, and must not be quoted
	case slices.Contains(pythonFiles, name):
		return fmt.Errorf("has the parameter %s, but certificates are not read from a URL: "+
			"set them in Config.ClientOption, or with the command's -cacert, -cert and -key", name)
	}
	return fmt.Errorf("has the parameter %.30q, which is none of %s, nor one of go-redis's",
		name, strings.Join(parameters, ", "))
}

// checkValues returns an error if a known parameter is ambiguous, or should be a boolean and is not.
func (form queryForm) checkValues(name string, values []string) error {
	// Of two values, rueidis would take the first, and go-redis the last.
	differ := slices.ContainsFunc(values, func(value string) bool { return value != values[0] })
	if differ && name != "addr" {
		return fmt.Errorf("has two values for %s", name)
	}

	isRueidisSentinel := name == "master_set" || strings.HasPrefix(name, "sentinel_")
	if form.goRedis && isRueidisSentinel {
		return fmt.Errorf("has both master_name and %s, which differ on where the sentinels' password goes", name)
	}

	isBool := name == "skip_verify" || name == "tls_verify_node_host"
	if isBool && values[0] != "" {
		if _, err := strconv.ParseBool(values[0]); err != nil {
			return fmt.Errorf("has a %s that is neither true nor false", name)
		}
	}
	return nil
}

// normalize rewrites one parameter of query for rueidis. It drops an empty one, and gives a timeout its unit.
func normalize(query url.Values, name string) error {
	value := query.Get(name)
	// An empty skip_verify means true, and an empty addr is an error that comes later.
	keepsEmpty := name == "skip_verify" || name == "addr"
	if value == "" && !keepsEmpty {
		query.Del(name)
		return nil
	}
	if !strings.HasSuffix(name, "_timeout") {
		return nil
	}

	if _, err := strconv.Atoi(value); err == nil {
		value += "s"
	}
	timeout, err := time.ParseDuration(value)
	if err != nil {
		return fmt.Errorf("has a %s that is not a duration such as 5s", name)
	}
	query.Set(name, max(timeout, 0).String()) // go-redis's -1, for no timeout, gets the default
	return nil
}
