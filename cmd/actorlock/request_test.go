package main

import (
	"flag"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
)

func onlyURL(variable string) string { return map[string]string{"REDIS_URL": "env"}[variable] }

func TestFlagsMayComeAnywhere(t *testing.T) {
	show := request{verb: "show", name: "a", urls: []string{"u"}, json: true}
	for line, want := range map[string]request{
		"-redis u -json show a":    show,
		"show -redis u --json a":   show,
		"show a -json --redis=u":   show,
		"-json show -redis u -- a": show,
		"show -- -json":            {verb: "show", name: "-json", urls: []string{"env"}},
		"show list":                {verb: "show", name: "list", urls: []string{"env"}},
		"list":                     {verb: "list", urls: []string{"env"}},
		"run a -- ls -json -- b":   {verb: "run", name: "a", urls: []string{"env"}, command: []string{"ls", "-json", "--", "b"}},
		"run -- -a -- ls -h":       {verb: "run", name: "-a", urls: []string{"env"}, command: []string{"ls", "-h"}},
	} {
		got, err := parse(strings.Fields(line), onlyURL)
		require.NoError(t, err, line)
		want.lease = defaultLease
		assert.Equal(t, want, *got, line)
	}
}

func TestSeveralURLs(t *testing.T) {
	three := []string{"redis://a", "rediss://b", "unix:///c"}
	for text, want := range map[string][]string{
		"redis://a rediss://b unix:///c":       three,
		"redis://a,rediss://b,unix:///c":       three,
		" redis://a, rediss://b;\nunix:///c\n": three,
		"redis://a,b, c":                       {"redis://a,b, c"},
	} {
		assert.Equal(t, want, splitURLs(text), text)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	s := newSite(t)
	for line, want := range map[string]string{
		"":                                 "say what to do",
		"lsit":                             `"lsit" is none of`,
		"show":                             "the form is: actorlock show NAME",
		"show my lock":                     "the form is: actorlock show NAME",
		"show -a":                          "not defined: -a",
		"list -force":                      "list has no flag -force",
		"list -redis http://x":             "must start with redis://",
		"list -redis=":                     "URL is empty",
		"break a":                          "either -owner",
		"break a -force -owner b":          "either -owner",
		"run a":                            "run NAME -- COMMAND",
		"run a ls -l":                      "run NAME -- COMMAND",
		"run -- echo hello":                "run NAME -- COMMAND",
		"run -wait 5 a -- go":              "with its unit",
		"run -wait -5s a -- go":            "with its unit",
		"run -limit ten a -- go":           "whole number",
		"run -limit 0 a -- go":             "the limit is 0",
		"run -shared -min-hold 1s a -- go": "shared",
	} {
		stdout, stderr := s.expect(exit.Usage, strings.Fields(line)...)
		assert.Contains(t, stderr, want, line)
		assert.Empty(t, stdout, line)
	}

	s.url = " "
	_, stderr := s.expect(exit.Usage, "list")
	assert.Contains(t, stderr, "give -redis URL or set REDIS_URL")
}

func TestHelpNamesEveryFlag(t *testing.T) {
	s := newSite(t)
	for _, line := range []string{"-h", "--help", "help", "run -h", "break a -help"} {
		stdout, _ := s.expect(0, strings.Fields(line)...)
		new(request).flags().VisitAll(func(f *flag.Flag) { assert.Contains(t, stdout, "\n  -"+f.Name+" ", line) })
	}
}
