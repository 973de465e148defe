package scripts_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/wire"
)

// With no prefix, a name can be a key of the application.

// everyCall has each kind of call that can meet a key, from a process that has no part in it.
func everyCall() map[string]func(*stage) {
	calls := map[string]func(*stage){
		"status":       func(s *stage) { s.status(job, wire.Reading{}) },
		"peek":         func(s *stage) { s.status(job, wire.Reading{Peek: true}) },
		"parties":      func(s *stage) { _, _ = s.parties(job) },
		"force unlock": func(s *stage) { _, _ = s.remove(job, "hash", true) },
	}
	for name, request := range map[string]store.Request{
		"try":                   take(2),
		"wait":                  waiting(take(2)),
		"share":                 waiting(share(2, 1, 2)),
		"wait after a time-out": yield(2, 4),
		"renew":                 renew(2, 2, lease),
		"renew a share":         renewShare(2, 4, 1),
		"restore":               restore(2),
		"release":               release(2),
		"check":                 {Op: store.Check, Serial: 2},
		"fence":                 {Op: store.Fence, Serial: 2, Token: 7},
	} {
		calls[name] = func(s *stage) { require.NotEqual(s.t, store.Done, s.try("stranger", request).Outcome) }
	}
	return calls
}

// hugeHash is how many fields a hash has that no script may read whole. Each name has six bytes.
const hugeHash = 20_000

func (s *stage) fill() {
	command := []string{"HSET", job}
	for i := range hugeHash {
		command = append(command, strconv.Itoa(100_000+i), "x")
	}
	require.NoError(s.t, s.server.Do(command...).Error())
}

func TestAKeyWithNoExpiryIsNeitherReadNorChanged(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	for _, write := range [][]string{{"HSET", job, "secret", "42"}, {"HSET", job, "actorlock/a:2", "1"}, {"SET", job, "secret"}} {
		s.reset(t)
		s.command(write...)
		before := s.keys()
		for name, call := range everyCall() {
			call(s)
			for _, command := range s.last.commands {
				// HDEL names only a field of the caller's own.
				require.Regexp(t, `^(EXISTS|PTTL|TYPE|HDEL) job$|[^b]$`, command, "%s of %v", name, write)
			}
			require.Equal(t, before, s.keys(), name)
		}
		require.ErrorIs(t, s.try("b", waiting(take(2))).err, errs.ErrInvalid)
	}
}

func TestNoCallReadsMuchOfAHugeKey(t *testing.T) {
	t.Parallel()
	const mostBytes = hugeHash * 6 / 2
	huge := strings.Repeat("x", 2*mostBytes)
	for form, write := range map[string]func(*stage){
		"many fields":   (*stage).fill,
		"a long value":  func(s *stage) { s.command("HSET", job, "data", huge) },
		"a long string": func(s *stage) { s.command("SET", job, huge) },
	} {
		t.Run(form, func(t *testing.T) {
			s := newStage(t)
			write(s)
			s.expire(job, time.Hour)
			for name, call := range everyCall() {
				call(s)
				if s.last.bytesRead > mostBytes {
					t.Errorf("%s read %d bytes", name, s.last.bytesRead)
				}
				require.Equal(t, time.Hour, s.ttl(job), name)
			}
		})
	}
}

func TestAHugeKeyThatIsRevokedIsFreedInTheBackground(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	for _, denied := range [][]string{nil, {"UNLINK"}} {
		s.fill()
		s.expire(job, time.Hour)
		s.denied = denied
		_, err := s.remove(job, "hash", false)
		require.NoError(t, err)
		require.Equal(t, absent, s.ttl(job))
		if denied == nil {
			require.NotContains(t, s.last.commands, "DEL job")
		}
	}
}

func TestAHashThatIsWrittenUnderItsOwnLockIsKept(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	for size, write := range map[int]func(*stage){
		1:        func(s *stage) { s.command("HSET", job, "balance", "100") },
		hugeHash: (*stage).fill,
	} {
		for name, request := range map[string]store.Request{
			"renewal": renew(2, 2, lease), "check-in": renew(2, 4, lease), "release": release(2), "end of a turn": yield(2, 4),
		} {
			t.Run(fmt.Sprint(name, " of ", size), func(t *testing.T) {
				s.reset(t)
				s.expect(store.Done, "a", take(2))
				write(s)
				require.NotEqual(t, store.Done, s.try("b", take(2)).Outcome)
				require.Equal(t, lease, s.ttl(job), "a rival leaves it alone")

				got := s.try("a", request)
				if request.Op == store.Acquire {
					require.ErrorIs(t, got.err, errs.ErrInvalid)
				} else {
					require.Equal(t, store.Lost, got.Outcome)
				}
				require.NotContains(t, s.last.commands, "HKEYS job")
				require.Equal(t, permanent, s.ttl(job))
				require.EqualValues(t, size, s.number(s.command("HLEN", job)), "the owner is gone")
			})
		}
	}
}

func TestAHugeHashThatIsWrittenUnderAShareIsKept(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	for name, request := range map[string]store.Request{"renewal": renewShare(2, 4, 0), "release": release(2)} {
		t.Run(name, func(t *testing.T) {
			s.reset(t)
			s.expect(store.Done, "a", share(2, 0, 0))
			s.fill()
			request.Valid = lease
			s.expect(store.Lost, "a", request)
			require.Equal(t, permanent, s.ttl(job))
			require.EqualValues(t, hugeHash, s.number(s.command("HLEN", job)), "the share is gone")
		})
	}
}

func TestADataHashGetsCenturiesWhereItCannotBeMadePermanent(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.denied = []string{"PERSIST"}
	s.expect(store.Done, "a", take(2))
	s.command("HSET", job, "balance", "100")
	require.True(t, s.expect(store.Lost, "a", release(2)).Broken, "or it would pass for an eviction")
	require.Greater(t, s.ttl(job), 150*365*24*time.Hour)
	require.ErrorIs(t, s.try("b", waiting(take(2))).err, errs.ErrInvalid)
}

func TestOnlyRedissonsKeysAreKnownToBeLocks(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	for _, c := range []struct {
		write    []string
		redisson bool
	}{
		{[]string{"HSET", job, redissonOwner, "1"}, true},
		{[]string{"HSET", job, "mode", "write", redissonOwner + ":write", "1"}, true},
		{[]string{"HSET", job, "user:42", "1"}, false},
		{[]string{"SET", job, "secret"}, false},
	} {
		s.reset(t)
		s.command(c.write...)
		s.expire(job, lease)
		refusal := s.try("a", waiting(take(2)))
		require.NotContains(t, refusal.Holder.Owner, "secret")
		_, err := s.remove(job, s.status(job, wire.Reading{}).Owner, true)
		if c.redisson {
			require.Equal(t, store.Foreign, refusal.Outcome)
			require.NoError(t, err)
			require.Equal(t, absent, s.ttl(job))
		} else {
			require.Equal(t, store.Unannounced, refusal.Outcome)
			require.ErrorIs(t, err, errs.ErrInvalid)
			require.Equal(t, lease, s.ttl(job))
		}
	}
}
