package wire_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"math/big"
	"strings"
	"testing"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/internal/store/wire"
)

// messageOf makes a reply from JSON, in which a string that starts with "!" is an error.
// rueidis lets a message be made only from the form in which it caches one.
func messageOf(t *testing.T, text json.RawMessage) (message rueidis.RedisMessage) {
	const expiry = 7 // bytes, before the message
	require.NoError(t, message.CacheUnmarshalView(appendCached(make([]byte, expiry), text)))
	return message
}

func appendCached(to []byte, text json.RawMessage) []byte {
	head := func(kind byte, n int64) []byte { return binary.BigEndian.AppendUint64(append(to, kind), uint64(n)) } //nolint:gosec // as bits
	var items []json.RawMessage
	var number int64
	var word string
	switch {
	case string(text) == "null":
	case json.Unmarshal(text, &items) == nil:
		to = head('*', int64(len(items)))
		for _, item := range items {
			to = appendCached(to, item)
		}
		return to
	case json.Unmarshal(text, &number) == nil:
		return head(':', number)
	case json.Unmarshal(text, &word) == nil && strings.HasPrefix(word, "!"):
		return append(head('-', int64(len(word)-1)), word[1:]...)
	case word != "":
		return append(head('$', int64(len(word))), word...)
	case string(text) == `""`:
		return head('$', 0)
	}
	return head('_', 0)
}

// FuzzReplies checks that whatever a server says gives an answer or an error that the
// layers above know, and that only the script's own DONE is a grant.
func FuzzReplies(f *testing.F) {
	for _, seed := range []string{
		`1`, `2`, `[1]`, `[2]`, `[6]`, `[10]`, `[[5,0,"9","7","","",2,"actorlock/a"]]`, `[null]`, `[]`, `"!NOSCRIPT"`, `["!OOM"]`, `[[1,1]]`, `[[1,0,2,"7","9"]]`, `[[1]]`,
		`[[3,0,"10","17","actorlock/a:2/4/1/99","note:x"]]`, `[[4,0,0,0,"",""]]`, `[[1,"actorlock/a:2","1","500",0,"0"]]`,
		`[[1,"actorlock/a:2"]]`, `[["actorlock/a:2","0","1","0","actorlock/b","0","","17"]]`, `[[[[]],[null]]]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		result := link.Result{Message: messageOf(t, text), Peer: &store.Peer{}}
		known := func(err error) {
			_, fault := errors.AsType[*errs.Fault](err)
			require.True(t, err == nil || fault || errors.Is(err, errs.ErrInvalid), "%v", err)
		}
		answers := 0
		err := wire.Decode([]*store.Request{{Op: store.Acquire}}, result, func(_ int, reply store.Reply, err error) {
			answers++
			known(err)
			require.Equal(t, err == nil, reply.Outcome >= store.Done && reply.Outcome <= store.Unannounced)
			if reply.Outcome == store.Done {
				require.Regexp(t, `^[\s\["+0]*(1|\\)`, string(text))
			}
		})
		known(err)
		require.Equal(t, err == nil, answers == 1)

		wire.Split(wire.AdminForm, 1, result, func(_ int, part link.Result) {
			known(wire.DecodeStatus("job", part).Err)
			_, err = wire.DecodeParties(part)
			known(err)
			_, err = wire.DecodeRemove(part)
			known(err)
		})
		_, _, err = wire.DecodeScan(result)
		known(err)
		_, err = wire.DecodeEvictions(result)
		known(err)
	})
}

// FuzzMessages checks that no message hands over a serial that it does not spell.
func FuzzMessages(f *testing.F) {
	for _, seed := range []string{"", "0", "1798232400000002", "-4", "1e3", "99999999999999999999", "job"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, message string) {
		var want int64
		if n, ok := new(big.Int).SetString(message, 10); ok && n.IsInt64() {
			want = max(n.Int64(), 0)
		}
		require.Equal(t, want, wire.Inherited(message))
	})
}

// FuzzTerms checks that a note stays data: it cannot add a term, or change one.
func FuzzTerms(f *testing.F) {
	for _, seed := range []string{"why", `","keep":1,"x":"`, "\\", "\x00\n\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, note string) {
		var call link.Call
		wire.Codec{}.Encode(&call, []*store.Request{{Op: store.Renew, Key: "job", Note: note}})
		var terms struct {
			Op, Note string
			Keys     int
		}
		decoder := json.NewDecoder(strings.NewReader(call.Args[2]))
		decoder.DisallowUnknownFields()
		require.NoError(t, decoder.Decode(&terms))
		require.Equal(t, []rune(note), []rune(terms.Note))
		require.True(t, terms.Op == "renew" && terms.Keys == 1)
	})
}
