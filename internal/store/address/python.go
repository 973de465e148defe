package address

import (
	"crypto/tls"
	"errors"
	"net/url"
	"strings"
)

// Services in several languages often share one URL, and redis-py rejects a parameter
// that it does not know. So a URL that it can read has to be read here as it is.
var (
	// ignoredPython are the parameters of redis-py that tune its own pool, sockets and
	// decoding. Ignoring ssl_check_hostname errs on the safe side: the name is checked.
	ignoredPython = strings.Fields(`
		decode_responses encoding encoding_errors health_check_interval max_connections retry_on_error
		retry_on_timeout socket_connect_timeout socket_keepalive socket_read_size socket_timeout
		ssl_check_hostname`)
	// pythonFiles are the parameters of redis-py that give certificates. They say whom to trust and
	// who we are, so they cannot be ignored.
	pythonFiles = strings.Fields(`ssl_ca_certs ssl_ca_data ssl_ca_path ssl_certfile ssl_keyfile`)
)

// applyCertReqs makes config follow ssl_cert_reqs. config is nil if the URL has no TLS.
func applyCertReqs(query url.Values, config *tls.Config) error {
	if !query.Has("ssl_cert_reqs") {
		return nil
	}
	if config == nil {
		return errors.New("has ssl_cert_reqs, so it must start with rediss://")
	}
	value := strings.ToLower(query.Get("ssl_cert_reqs"))
	var skip bool
	switch strings.TrimPrefix(value, "cert_") { // Celery writes CERT_REQUIRED
	case "required", "optional": // a server always shows a certificate, so these are the same
	case "none":
		skip = true
	default:
		return errors.New("has an ssl_cert_reqs that is none of required, optional and none")
	}
	if query.Has("skip_verify") && config.InsecureSkipVerify != skip {
		return errors.New("has a skip_verify and an ssl_cert_reqs that disagree")
	}
	config.InsecureSkipVerify = skip
	return nil
}
