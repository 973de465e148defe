// Package address reads a Redis URL as people write it.
package address

import (
	"errors"
	"strconv"
	"strings"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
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
