package link

import (
	"strings"

	"github.com/redis/rueidis"
)

// infoField returns the value of a field in a reply to INFO, or "" if it has no such field.
// Of a field that is there twice, as in a proxy's reply for several servers, it returns the last.
func infoField(info, name string) (found string) {
	for line := range strings.Lines(info) {
		field, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		if field == name {
			found = value
		}
	}
	return found
}

// text returns "" for what is missing, or is no string.
func text(m rueidis.RedisMessage) string {
	s, _ := m.ToString()
	return s
}
