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

// A request is what the command line and the environment ask for.
type request struct {
	verb   string   // a key of verbs
	name   string   // the lock's name; for list, what the names start with, which may be empty
	urls   []string // the servers; never empty, and more than one for Redlock
	prefix string   // the manager's Config.Prefix
	json   bool     // print JSON in place of text
	credentials

	// These are for break, which has exactly one of them.
	owner string // the owner to remove
	force bool   // remove whoever holds the lock

	// These are for run.
	command []string         // the program and its arguments; never empty
	options []manager.Option // for Lock, in the order of their flags
	lease   time.Duration    // the lease that the lock will have, from -lease or by default
	grace   time.Duration    // how long the job may run on once the lock is lost
}

const defaultLease = 30 * time.Second

// commonFlags are the flags that every verb takes.
var commonFlags = []string{"redis", "prefix", "password-file", "cacert", "cert", "key"}

// A syntax says how one verb is written.
type syntax struct {
	form  string   // its arguments, as an error shows them
	flags []string // the flags that it takes besides the common ones
}

var verbs = map[string]syntax{
	"list":  {form: "list [PREFIX]", flags: []string{"json"}},
	"show":  {form: "show NAME", flags: []string{"json"}},
	"watch": {form: "watch NAME", flags: []string{"json"}},
	"break": {form: "break NAME", flags: []string{"json", "owner", "force"}},
	"run": {
		form:  "run NAME -- COMMAND...",
		flags: []string{"wait", "shared", "limit", "weight", "min-hold", "note", "lease", "grace", "fence"},
	},
}

// parse reads a command line. It returns flag.ErrHelp if that asks for help.
func parse(args []string, getenv func(string) string) (*request, error) {
	r := &request{lease: defaultLease}
	flags := r.flags()
	r.prefix = withoutLineEnd(getenv("ACTORLOCK_PREFIX")) // after r.flags, which clears it
	r.defaultPassword = withoutLineEnd(getenv("REDISCLI_AUTH"))

	mixed, literal := cutAtDashes(args)
	words, err := parseAmongWords(flags, mixed)
	if err != nil {
		return nil, err
	}
	if err := r.readWords(words, literal); err != nil {
		return nil, err
	}
	if err := checkFlags(r.verb, flags); err != nil {
		return nil, err
	}
	hasOwner := r.owner != ""
	if r.verb == "break" && r.force == hasOwner {
		return nil, errors.New("break needs either -owner OWNER, as show prints it, or -force")
	}
	if r.urls == nil {
		urls := getenv("REDIS_URL")
		if strings.TrimSpace(urls) == "" {
			return nil, errors.New("no server is named: give -redis URL or set REDIS_URL, as in redis://localhost:6379")
		}
		r.urls = splitURLs(urls)
	}
	return r, nil
}

// checkFlags returns an error if a flag was given that the verb does not take.
func checkFlags(verb string, flags *flag.FlagSet) (err error) {
	flags.Visit(func(f *flag.Flag) {
		if !slices.Contains(commonFlags, f.Name) && !slices.Contains(verbs[verb].flags, f.Name) {
			err = fmt.Errorf("%s has no flag -%s", verb, f.Name)
		}
	})
	return err
}

// cutAtDashes returns the arguments before and after the first "--". If there is none, all are before it.
func cutAtDashes(args []string) (before, after []string) {
	if i := slices.Index(args, "--"); i >= 0 {
		return args[:i], args[i+1:]
	}
	return args, nil
}

// parseAmongWords parses the flags in args, and returns the other arguments, which are the words.
// Package flag alone would stop at the first word.
func parseAmongWords(flags *flag.FlagSet, args []string) (words []string, _ error) {
	// A third word is a mistake, and the flags after it are probably another program's.
	for len(words) < 3 {
		if err := flags.Parse(args); err != nil {
			return words, err
		}
		if flags.NArg() == 0 {
			break
		}
		words = append(words, flags.Arg(0))
		args = flags.Args()[1:]
	}
	return words, nil
}

// readWords finds the verb, the name and the command. literal is what followed the first "--".
func (r *request) readWords(words, literal []string) error {
	if len(words) == 0 {
		return errors.New("say what to do: list, show, watch, break or run")
	}
	r.verb = words[0]
	if r.verb == "help" {
		return flag.ErrHelp
	}
	verb, known := verbs[r.verb]
	if !known {
		return fmt.Errorf("%q is none of list, show, watch, break and run", r.verb)
	}

	names := words[1:]
	switch {
	case r.verb != "run": // show NAME, or show -- NAME
		names = append(names, literal...)
	case len(names) == 0: // run -- NAME -- COMMAND...
		names, r.command = cutAtDashes(literal)
	default: // run NAME -- COMMAND...
		r.command = literal
	}

	if r.verb == "list" && len(names) == 0 {
		return nil
	}
	lacksCommand := r.verb == "run" && len(r.command) == 0
	if len(names) != 1 || lacksCommand {
		return fmt.Errorf("the form is: actorlock %s", verb.form)
	}
	r.name = names[0]
	return nil
}
