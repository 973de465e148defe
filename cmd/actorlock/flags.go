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

func (r *request) flags() *flag.FlagSet {
	flags := flag.NewFlagSet("actorlock", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Func("redis", "", func(text string) error {
		r.urls = append(r.urls, splitURLs(text)...)
		return nil
	})
	flags.StringVar(&r.prefix, "prefix", "", "")
	flags.Func("password-file", "", file(&r.passwordFile))
	flags.Func("cacert", "", file(&r.caCert))
	flags.Func("cert", "", file(&r.cert))
	flags.Func("key", "", file(&r.key))
	flags.BoolVar(&r.json, "json", false, "")
	flags.StringVar(&r.owner, "owner", "", "")
	flags.BoolVar(&r.force, "force", false, "")

	flags.Func("wait", "", option(r, parseTime, manager.WithWait))
	flags.Func("min-hold", "", option(r, parseTime, manager.WithMinHold))
	flags.Func("lease", "", option(r, parseTime, func(lease time.Duration) manager.Option {
		r.lease = lease
		return manager.WithRenewedLease(lease)
	}))
	flags.Func("limit", "", option(r, parseCount, manager.WithLimit))
	flags.Func("weight", "", option(r, parseCount, manager.WithWeight))
	flags.Func("note", "", func(text string) error {
		r.options = append(r.options, manager.WithNote(text))
		return nil
	})
	flags.BoolFunc("shared", "", option(r, strconv.ParseBool, ifSet(manager.WithShared())))
	flags.BoolFunc("fence", "", option(r, strconv.ParseBool, ifSet(manager.WithFence())))
	flags.Func("grace", "", func(text string) (err error) {
		r.grace, err = parseTime(text)
		return err
	})
	return flags
}

// option returns the setter of a flag that stands for one of the manager's options.
func option[T bool | int | time.Duration](r *request, read func(string) (T, error), with func(T) manager.Option) func(string) error {
	return func(text string) error {
		value, err := read(strings.TrimSpace(text))
		r.options = append(r.options, with(value))
		return err
	}
}

func ifSet(o manager.Option) func(bool) manager.Option {
	return func(set bool) manager.Option {
		if !set {
			return nil
		}
		return o
	}
}

// file returns the setter of a flag that names one. An empty name is most likely an unset variable.
func file(path *string) func(string) error {
	return func(text string) error {
		if *path = text; text == "" {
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

// nextURL needs the scheme, since a bare comma parts the hosts of one Cluster.
var nextURL = regexp.MustCompile(`(?i)[,;\s]+([a-z]+://)`)

func splitURLs(text string) []string {
	const separator = "\x00" // which no argument or variable can contain
	return strings.Split(nextURL.ReplaceAllString(strings.TrimSpace(text), separator+"$1"), separator)
}
