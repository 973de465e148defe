package store

import (
	"crypto/rand"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/actorlock/actorlock/scripts"
)

// The field of a share is "<process>:<first serial>/<latest serial>/<permits>/<expiry>". That
// of an exclusive lock is "<process>:<serial>".
const (
	shareParts        = 4 // after the last colon
	shareLatestSerial = 1 // the index of that part
)

// NewProcessID returns a name for one manager that no other has. It shows the
// host and the process id, for whoever has to find a holder.
func NewProcessID() string {
	host, _ := os.Hostname() // only a label: the random part makes the id unique
	return fmt.Sprintf("%s%s/%d/%s", scripts.OwnerPrefix, host, os.Getpid(), rand.Text()[:13])
}

// Owner returns the hash field under which process holds an exclusive lock.
func Owner(process string, serial int64) string {
	var digits [20]byte
	return process + ":" + string(strconv.AppendInt(digits[:0], serial, 10))
}

// OwnerIn returns the owner that a field stands for. For a share, that is the field up to its
// first serial, since the rest changes while the process holds on. Any other field is its own owner.
func OwnerIn(field string) string {
	afterColon := strings.LastIndexByte(field, ':') + 1
	numbers := field[afterColon:]
	isShare := strings.HasPrefix(field, scripts.OwnerPrefix) && strings.Count(numbers, "/") == shareParts-1
	if !isShare {
		return field
	}
	return field[:afterColon+strings.IndexByte(numbers, '/')]
}

// ParseOwner reads an owner, or the field of a share, and returns the serial
// that last wrote it. It reports false for a stand-in, a broken stake, and another
// client's field.
func ParseOwner(field string) (process string, serial int64, ok bool) {
	colon := strings.LastIndexByte(field, ':')
	if colon < 0 || !strings.HasPrefix(field, scripts.OwnerPrefix) {
		return "", 0, false
	}
	number := field[colon+1:]
	if parts := strings.Split(number, "/"); len(parts) == shareParts {
		number = parts[shareLatestSerial]
	}
	serial, err := strconv.ParseInt(number, 10, 64)
	if err != nil || serial <= 0 {
		return "", 0, false
	}
	return field[:colon], serial, true
}
