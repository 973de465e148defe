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
	secondURL        = regexp.MustCompile(`(?i)[,;\s](rediss?|valkeys?|unix)://`)

	errEscape           = errors.New("cannot be read: percent-encode any / ? # @ % or space in the password")
	errConnectionString = errors.New("is a connection string: write host:6380,password=PASSWORD,ssl=True " +
		"as rediss://:PASSWORD@host:6380, and percent-encode any / ? # or % in the password")
)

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
