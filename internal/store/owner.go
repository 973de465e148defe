package store

import (
	"crypto/rand"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/actorlock/actorlock/scripts"
)

// NewProcessID returns a name for one manager that no other has. It shows the
// host and the process id, for whoever has to find a holder.
func NewProcessID() string {
	host, _ := os.Hostname() // only a label: the random part makes the id unique
	return fmt.Sprintf("%s%s/%d/%s", scripts.OwnerPrefix, host, os.Getpid(), rand.Text()[:13])
}

// Owner returns the hash field under which process holds a lock.
func Owner(process string, serial int64) string {
	return process + ":" + strconv.FormatInt(serial, 10)
}

// ParseOwner undoes Owner. It reports false for an owner of any other making.
func ParseOwner(owner string) (process string, serial int64, ok bool) {
	if !strings.HasPrefix(owner, scripts.OwnerPrefix) {
		return "", 0, false
	}
	colon := strings.LastIndexByte(owner, ':')
	serial, err := strconv.ParseInt(owner[colon+1:], 10, 64)
	if err != nil {
		return "", 0, false
	}
	return owner[:colon], serial, true
}
