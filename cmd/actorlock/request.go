package main

import (
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/actorlock/actorlock/manager"
)

//go:embed usage.txt
var usage string

// A request is a command line, understood.
type request struct {
	verb   string
	name   string // for list, what the names start with
	urls   []string
	prefix string
	json   bool
	credentials

	owner string
	force bool

	command []string
	options []manager.Option
	lease   time.Duration
	grace   time.Duration
}

const defaultLease = 30 * time.Second

var commonFlags = []string{"redis", "prefix", "password-file", "cacert", "cert", "key"}

// verbs has the form of each verb, and the flags that it takes besides the common ones.
var verbs = map[string]struct {
	form  string
	flags []string
}{
	"list":  {"list [PREFIX]", []string{"json"}},
	"show":  {"show NAME", []string{"json"}},
	"watch": {"watch NAME", []string{"json"}},
	"break": {"break NAME", []string{"json", "owner", "force"}},
	"run":   {"run NAME -- COMMAND...", []string{"wait", "shared", "limit", "weight", "min-hold", "note", "lease", "grace", "fence"}},
}

func parse(args []string, getenv func(string) string) (*request, error) {
	r := &request{lease: defaultLease}
	flags := r.flags()
	r.prefix, r.defaultPassword = withoutLineEnd(getenv("ACTORLOCK_PREFIX")), withoutLineEnd(getenv("REDISCLI_AUTH"))
	mixed, literal := cutAtDashes(args)
	words, err := parseAmongWords(flags, mixed)
	if err != nil {
		return nil, err
	}
	if err := r.readWords(words, literal); err != nil {
		return nil, err
	}
	flags.Visit(func(f *flag.Flag) {
		if !slices.Contains(commonFlags, f.Name) && !slices.Contains(verbs[r.verb].flags, f.Name) {
			err = fmt.Errorf("%s has no flag -%s", r.verb, f.Name)
		}
	})
	if urls := getenv("REDIS_URL"); r.urls == nil && strings.TrimSpace(urls) != "" {
		r.urls = splitURLs(urls)
	}
	switch {
	case err != nil:
		return nil, err
	case r.verb == "break" && r.force == (r.owner != ""):
		return nil, errors.New("break needs either -owner OWNER, as show prints it, or -force")
	case r.urls == nil:
		return nil, errors.New("no server is named: give -redis URL or set REDIS_URL, as in redis://localhost:6379")
	}
	return r, nil
}

func cutAtDashes(args []string) (before, after []string) {
	if i := slices.Index(args, "--"); i >= 0 {
		return args[:i], args[i+1:]
	}
	return args, nil
}

// parseAmongWords returns what is not a flag. Package flag alone stops at the first such word.
func parseAmongWords(flags *flag.FlagSet, args []string) (words []string, _ error) {
	// A third word is a mistake, and the flags after it are probably another program's.
	for len(words) < 3 {
		if err := flags.Parse(args); err != nil || flags.NArg() == 0 {
			return words, err
		}
		words, args = append(words, flags.Arg(0)), flags.Args()[1:]
	}
	return words, nil
}

// readWords finds the verb, the name and the command. literal is what followed "--".
func (r *request) readWords(words, literal []string) error {
	if len(words) == 0 {
		return errors.New("say what to do: list, show, watch, break or run")
	}
	if r.verb, words = words[0], words[1:]; r.verb == "help" {
		return flag.ErrHelp
	}
	verb, known := verbs[r.verb]
	switch {
	case !known:
		return fmt.Errorf("%q is none of list, show, watch, break and run", r.verb)
	case r.verb != "run":
		words = append(words, literal...)
	case len(words) == 0:
		words, r.command = cutAtDashes(literal)
	default:
		r.command = literal
	}
	switch {
	case r.verb == "list" && len(words) == 0:
	case len(words) != 1 || r.verb == "run" && len(r.command) == 0:
		return fmt.Errorf("the form is: actorlock %s", verb.form)
	default:
		r.name = words[0]
	}
	return nil
}
