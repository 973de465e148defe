package address

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	schemes = []string{"redis", "rediss", "valkey", "valkeys", "unix"}
	// connectionString matches the form of StackExchange.Redis, which Azure's portal gives.
	connectionString = regexp.MustCompile(`(?i)^([^@?]*[,;])?\s*(password|user|ssl|abortConnect)\s*=`)
	// secondURL matches the start of another URL after the first.
	secondURL = regexp.MustCompile(`(?i)[,;\s](rediss?|valkeys?|unix)://`)

	errEscape           = errors.New("cannot be read: percent-encode any / ? # @ % or space in the password")
	errConnectionString = errors.New("is a connection string: write host:6380,password=PASSWORD,ssl=True " +
		"as rediss://:PASSWORD@host:6380, and percent-encode any / ? # or % in the password")
)

// splitURL parses text, which may have several hosts with commas between them. The URL that it
// returns has only the first, since net/url reads no more. hosts has them all.
func splitURL(text string) (u *url.URL, hosts []string, err error) {
	// These come along when a URL is pasted, or read from a file.
	text = strings.Trim(text, " \t\r\n\ufeff\u00a0\"'")
	if err := checkIsOneURL(text); err != nil {
		return nil, nil, err
	}

	scheme, rest, hasScheme := strings.Cut(text, "://")
	if !hasScheme && !strings.Contains(text, ":/") {
		scheme = "redis"
		rest = text
	}
	scheme = strings.ToLower(scheme)
	if !slices.Contains(schemes, scheme) {
		return nil, nil, errors.New("must start with redis://, rediss:// or unix:// " +
			"(for Sentinel, add ?master_set=NAME)")
	}
	isSocket := scheme == "unix"

	login, hostList, tail := cutAuthority(rest)
	// A # or an @ after the hosts shows that a character of the password has ended them early.
	// Only in a parameter's value, or in a socket's path, can a later @ be anything else.
	beforeValues, _, _ := strings.Cut(tail, "=")
	strayAt := !isSocket && strings.Contains(beforeValues, "@")
	if strayAt || strings.Contains(tail, "#") {
		return nil, nil, errEscape
	}

	hosts = strings.Split(hostList, ",")
	if !isSocket {
		// Other clients read redis:// as localhost. Without a scheme, /2 is more likely a mistake.
		if hasScheme && hostList == "" {
			hosts[0] = "localhost"
		}
		if _, err := hostAndPort(hosts[0], redisPort); err != nil {
			return nil, nil, err
		}
	}
	u, err = url.Parse(scheme + "://" + login + strings.TrimSpace(hosts[0]) + tail)
	if err != nil {
		return nil, nil, errEscape
	}
	return u, hosts, nil
}

// checkIsOneURL returns an error for what people give in place of a URL.
func checkIsOneURL(text string) error {
	switch {
	case text == "":
		return errors.New("is empty")
	case connectionString.MatchString(text):
		return errConnectionString
	case secondURL.MatchString(text):
		return errors.New("is several URLs: write redis://a,b for a Cluster or for sentinels, " +
			"and give independent servers to OpenRedlock")
	}
	return nil
}

// cutAuthority cuts what follows the scheme in three. For "user:pw@a,b/0?x=y" it returns
// "user:pw@", "a,b" and "/0?x=y". Any of them may be empty.
func cutAuthority(rest string) (login, hostList, tail string) {
	end := strings.IndexAny(rest, "/?#")
	if end < 0 {
		end = len(rest)
	}
	start := strings.LastIndexByte(rest[:end], '@') + 1
	return rest[:start], rest[start:end], rest[end:]
}

// hostAndPort checks one of the URL's hosts, and returns it as host:port.
func hostAndPort(host, defaultPort string) (string, error) {
	host = strings.TrimSpace(host)
	if host == "" {
		return "", errors.New("has no host")
	}
	if strings.Contains(host, "=") {
		return "", errConnectionString
	}
	u, err := url.Parse("//" + host)
	// Only an IPv6 address has a colon of its own, and that needs its brackets.
	strayColon := err == nil && strings.Contains(u.Hostname(), ":") && host[0] != '['
	if err != nil || strayColon {
		return "", errors.New("has a host or port that cannot be read")
	}

	name := cmp.Or(u.Hostname(), "localhost") // for ":6379", as net.Dial reads it
	port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPort), 10, 16)
	if err != nil || port == 0 {
		return "", errors.New("has a port outside 1 to 65535")
	}
	return net.JoinHostPort(name, strconv.FormatUint(port, 10)), nil
}
