package main

import (
	"errors"
	"flag"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/actorlock/actorlock/manager"
)

// flags returns the flags of all verbs, which store what they are given in r. Their help is in usage.txt.
func (r *request) flags() *flag.FlagSet {
	flags := flag.NewFlagSet("actorlock", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Func("redis", "", func(text string) error {
		r.urls = append(r.urls, splitURLs(text)...)
		return nil
	})
	flags.StringVar(&r.prefix, "prefix", "", "")
	flags.Func("password-file", "", fileSetter(&r.passwordFile))
	flags.Func("cacert", "", fileSetter(&r.caCertFile))
	flags.Func("cert", "", fileSetter(&r.certFile))
	flags.Func("key", "", fileSetter(&r.keyFile))
	flags.BoolVar(&r.json, "json", false, "")
	flags.StringVar(&r.owner, "owner", "", "")
	flags.BoolVar(&r.force, "force", false, "")

	flags.Func("wait", "", optionSetter(r, parseTime, manager.WithWait))
	flags.Func("min-hold", "", optionSetter(r, parseTime, manager.WithMinHold))
	flags.Func("lease", "", optionSetter(r, parseTime, func(lease time.Duration) manager.Option {
		r.lease = lease
		return manager.WithRenewedLease(lease)
	}))
	flags.Func("limit", "", optionSetter(r, parseCount, manager.WithLimit))
	flags.Func("weight", "", optionSetter(r, parseCount, manager.WithWeight))
	flags.Func("note", "", func(text string) error {
		r.options = append(r.options, manager.WithNote(text))
		return nil
	})
	flags.BoolFunc("shared", "", optionSetter(r, strconv.ParseBool, ifSet(manager.WithShared())))
	flags.BoolFunc("fence", "", optionSetter(r, strconv.ParseBool, ifSet(manager.WithFence())))
	flags.Func("grace", "", func(text string) (err error) {
		r.grace, err = parseTime(text)
		return err
	})
	return flags
}

// optionSetter returns the setter of a flag that stands for one of the manager's options.
// read parses the flag's text, and with makes the option of that value.
func optionSetter[T bool | int | time.Duration](
	r *request, read func(string) (T, error), with func(T) manager.Option,
) func(string) error {
	return func(text string) error {
		value, err := read(strings.TrimSpace(text))
		r.options = append(r.options, with(value))
		return err
	}
}

// ifSet is for a boolean flag. If the flag is false its option is nil, which the manager ignores.
func ifSet(o manager.Option) func(bool) manager.Option {
	return func(set bool) manager.Option {
		if !set {
			return nil
		}
		return o
	}
}

// fileSetter returns the setter of a flag that names a file. It rejects an empty name, which
// most likely comes from an unset variable.
func fileSetter(path *string) func(string) error {
	return func(text string) error {
		*path = text
		if text == "" {
			return errors.New("name a file")
		}
		return nil
	}
}

func parseTime(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.TrimSpace(text))
	if err != nil || d < 0 {
		return 0, errors.New("write 0, or a time with its unit, as in 500ms, 30s or 1h")
	}
	return d, nil
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, errors.New("write a whole number")
	}
	return n, nil
}

// nextURL matches what separates two URLs, and the scheme of the second. It needs the scheme,
// since a bare comma separates the hosts of one Cluster.
var nextURL = regexp.MustCompile(`(?i)[,;\s]+([a-z]+://)`)

// splitURLs returns the URLs in the value of -redis or $REDIS_URL. There is always at least one.
func splitURLs(text string) []string {
	const separator = "\x00" // which no argument or variable can contain
	separated := nextURL.ReplaceAllString(strings.TrimSpace(text), separator+"$1")
	return strings.Split(separated, separator)
}
