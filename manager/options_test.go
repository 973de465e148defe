package manager_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

func (s suite) SenselessOptionsAreRefusedWithTheReason(t *testing.T) {
	m := s.open(t, manager.Config{})
	limit, weight := manager.WithLimit, manager.WithWeight
	cases := map[string][]manager.Option{
		"WithWeight needs WithLimit":         {weight(1), manager.WithShared()},
		"WithFence on a shared":              {manager.WithShared(), manager.WithFence()},
		"WithFence on a shared or limited":   {manager.WithFence(), limit(2)},
		"WithMinHold on a shared":            {manager.WithShared(), manager.WithMinHold(time.Second)},
		"WithMinHold on a shared or limited": {limit(2), manager.WithMinHold(time.Second)},
		"note is 257; the maximum is 256":    {manager.WithNote(strings.Repeat("n", 257))},
	}
	if len(s.urls) > 1 {
		cases["WithLimit on Redlock"] = []manager.Option{limit(2)}
	} else {
		cases["the limit is 0; the minimum is 1"] = []manager.Option{limit(0)}
		cases["the limit is -1; the minimum is 1"] = []manager.Option{limit(-1)}
		cases["the limit is 1000000001; the maximum"] = []manager.Option{limit(1e9 + 1)}
		cases["the weight is 0; the minimum is 1"] = []manager.Option{limit(2), weight(0)}
		cases["the weight is 1000000001; the maximum"] = []manager.Option{limit(1e9), weight(1e9 + 1)}
		cases["3, which can never fit the limit of 2"] = []manager.Option{weight(3), limit(2)}
		require.NoError(t, m.Do(t.Context(), "job", nothing, limit(1e9), weight(1e9)))
	}

	outer := lock(t, m, "job", manager.WithFence())
	for want, opts := range cases {
		for _, ctx := range []context.Context{t.Context(), outer.Context()} {
			for _, err := range []error{m.Do(ctx, "job", nothing, opts...), errorOf(m.LockAll(ctx, []string{"job", "other"}, opts...))} {
				requireOnly(t, err, manager.ErrInvalid)
				require.ErrorContains(t, err, want)
			}
		}
	}
}
