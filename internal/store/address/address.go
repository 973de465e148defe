// Package address reads a Redis URL as people write it.
//
// Start at [Parse]. The errors of the other functions are ends of a sentence that begins
// "the Redis URL".
//
//	address.go  From a URL to the client's options
//	split.go    The scheme and the hosts
//	query.go    The parameters
//	python.go   The parameters of redis-py
package address

import (
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
)

// The ports of a host that has none.
const (
	redisPort    = "6379"
	sentinelPort = "26379"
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

// readURL has rueidis read the URL, once it is in a form that rueidis knows, and adds the rest itself.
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

	// All but the database number has been checked by now. The error of rueidis may quote the password.
	opt, err = rueidis.ParseURL(u.String())
	if err != nil || opt.SelectDB < 0 {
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

	applySentinel(query, &opt)
	applyServerNames(query, &opt)
	err = applyHosts(hosts, query, &opt)
	return opt, err
}

// applySentinel sets the name of the Sentinel group, and who logs in where.
func applySentinel(query url.Values, opt *rueidis.ClientOption) {
	sentinel := &opt.Sentinel
	if !query.Has("master_name") {
		// This is rueidis's form, whose master_set it has read itself.
		sentinel.Username = query.Get("sentinel_username")
		sentinel.Password = query.Get("sentinel_password")
		return
	}
	// In go-redis's form, what comes before the @ is for the sentinels, and the parameters are for the primary.
	sentinel.MasterSet = query.Get("master_name")
	sentinel.Username = opt.Username
	sentinel.Password = opt.Password
	opt.Username = query.Get("username")
	opt.Password = query.Get("password")
}

// applyServerNames gives the sentinels the URL's TLS settings, and clears the server name wherever
// a certificate is not to be checked against the URL's first host.
func applyServerNames(query url.Values, opt *rueidis.ClientOption) {
	if opt.TLSConfig == nil {
		return
	}
	opt.Sentinel.TLSConfig = opt.TLSConfig.Clone()
	opt.Sentinel.TLSConfig.ServerName = "" // a name here would pass for one that the user chose
	if verifyEachHost, _ := strconv.ParseBool(query.Get("tls_verify_node_host")); verifyEachHost {
		opt.TLSConfig.ServerName = ""
	}
}

// applyHosts sets the addresses to dial: hosts, and then those of the parameter addr.
func applyHosts(hosts []string, query url.Values, opt *rueidis.ClientOption) error {
	// In go-redis's form, with master_name, even a sentinel's port is 6379 by default.
	defaultPort := redisPort
	if opt.Sentinel.MasterSet != "" && !query.Has("master_name") {
		defaultPort = sentinelPort
	}
	opt.InitAddress = nil
	for _, host := range append(hosts, query["addr"]...) {
		addr, err := hostAndPort(host, defaultPort)
		if err != nil {
			return err
		}
		opt.InitAddress = append(opt.InitAddress, addr)
	}
	return nil
}
