package store_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/scripts"
)

func FuzzOwnerFields(f *testing.F) {
	for _, text := range []string{"", "host/1/X", "a:b/1/2/3", "actorlock/h:5", "actorlock/h:5/min-hold", "actorlock/h:0/0/1/9", "actorlock/:///", "mode"} {
		f.Add(text, int64(1798232400000002))
	}
	f.Fuzz(func(t *testing.T, text string, serial int64) {
		// As a field, which anyone may have written.
		require.True(t, strings.HasPrefix(text, store.OwnerIn(text)))
		if process, serial, ok := store.ParseOwner(text); ok {
			require.True(t, strings.HasPrefix(text, process+":") && strings.HasPrefix(process, scripts.OwnerPrefix))
			require.Positive(t, serial)
		}

		// As a host's name, in the fields that we write.
		process := scripts.OwnerPrefix + text
		owner := store.Owner(process, serial)
		for _, field := range []string{owner, fmt.Sprintf("%s/%d/3/99", owner, serial)} {
			require.Equal(t, owner, store.OwnerIn(field))
			gotProcess, gotSerial, ok := store.ParseOwner(field)
			if require.Equal(t, serial > 0, ok); ok {
				require.Equal(t, process, gotProcess)
				require.Equal(t, serial, gotSerial)
			}
		}
		_, _, ok := store.ParseOwner(owner + "/min-hold")
		require.False(t, ok, "a stand-in is nobody's stake")
	})
}
