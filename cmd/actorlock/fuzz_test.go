package main

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// FuzzArguments separates arguments with NUL, which none can contain.
func FuzzArguments(f *testing.F) {
	for _, line := range []string{
		"list -json order:", "show -- -a", "watch a --json -prefix=p", "break a -owner x", "-force break a", "help", "-\x1b[2J",
		"run -wait 1m -lease=5s -grace 0 -min-hold 1h -fence -note why a -- ls -l -- x", "run -limit 4 -weight 2 -shared=false -- -a -- ls",
		"-redis redis://a,rediss://b -cacert c -cert d -key e -password-file f list", "---redis=redis://:pw@host list",
	} {
		f.Add(strings.ReplaceAll(line, " ", "\x00"))
	}
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Split(line, "\x00")
		r, err := parse(slices.Clone(args), onlyURL)
		if err != nil {
			message := usageError(err).Error()
			require.True(t, utf8.ValidString(message) && !strings.ContainsFunc(message, func(r rune) bool { return !strconv.IsPrint(r) }), "%q", message)
			require.NotRegexp(t, `://[^.@][^@]*@`, message, "the message may have a password")
			return
		}
		require.Contains(t, verbs, r.verb)
		require.NotEmpty(t, r.urls)
		require.True(t, r.lease >= 0 && r.grace >= 0)
		require.True(t, r.verb == "list" || slices.Contains(args, r.name), "the name is not as it was typed")
		require.Equal(t, r.verb == "break", r.force != (r.owner != ""))
		require.Equal(t, r.verb == "run", len(r.command) > 0)
		if r.verb != "run" {
			return
		}

		// The command is all that follows a "--", and nothing added to it is ours.
		require.Equal(t, append([]string{"--"}, r.command...), args[len(args)-len(r.command)-1:])
		more := []string{"-prefix", "other", "--", "-h"}
		longer, err := parse(slices.Concat(args, more), onlyURL)
		require.NoError(t, err)
		require.Len(t, longer.options, len(r.options))
		r.command, r.options, longer.options = slices.Concat(r.command, more), nil, nil
		require.Equal(t, r, longer)
	})
}
