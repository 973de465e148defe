package scripts

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
)

const (
	poolInfix  = ":actorlock:pool:"
	poolDigits = 16 // how many hex digits of the digest end the key
)

// PoolKey names a pool's turnstile: the lock at which callers queue for any one of locks, which
// must be sorted. It starts with the first of them, so that one ACL pattern covers them all.
func PoolKey(locks []string) string {
	digest := sha256.New()
	var field []byte // "<length>:<lock>", so that no two lists give the same bytes
	for _, lock := range locks {
		field = strconv.AppendInt(field[:0], int64(len(lock)), 10)
		field = append(field, ':')
		field = append(field, lock...)
		_, _ = digest.Write(field) // a hash never fails
	}
	return fmt.Sprintf("%s%s%x", locks[0], poolInfix, digest.Sum(nil)[:poolDigits/2])
}

// IsPoolKey reports whether a key came from PoolKey.
func IsPoolKey(key string) bool {
	return len(key) > poolDigits && strings.HasSuffix(key[:len(key)-poolDigits], poolInfix)
}
