package link

import (
	"strconv"
	"strings"

	"github.com/redis/rueidis"
)

// fields reads a reply to INFO. A refusal has none.
func fields(reply rueidis.RedisResult) map[string]string {
	all, _ := reply.ToString()
	info := map[string]string{}
	for line := range strings.Lines(all) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		info[name] = value
	}
	return info
}

// text returns "" for what is missing, or is no string.
func text(m rueidis.RedisMessage) string {
	s, _ := m.ToString()
	return s
}

// EvictedKeys finds in a reply to INFO stats how many keys the server has evicted.
func EvictedKeys(info string) (evictions int64, told bool) {
	_, rest, _ := strings.Cut(info, "\nevicted_keys:")
	number, _, _ := strings.Cut(rest, "\n")
	evictions, err := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
	return evictions, err == nil
}
