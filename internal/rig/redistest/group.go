package redistest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// A Group is a set of servers. Those of [StartGroup] are independent, as Redlock needs.
type Group []*Server

// StartGroup starts n servers.
func StartGroup(n int) (Group, error) {
	return startGroup(n, spec{})
}

// startGroup starts them together. To Redlock, a server that came up seconds after the others has restarted.
func startGroup(n int, sp spec) (Group, error) {
	g, errs := make(Group, n), make([]error, n)
	var starting sync.WaitGroup
	for i := range g {
		starting.Go(func() { g[i], errs[i] = sp.start() })
	}
	starting.Wait()
	if err := errors.Join(errs...); err != nil {
		slices.DeleteFunc(g, func(s *Server) bool { return s == nil }).Close()
		return nil, err
	}
	return g, nil
}

// URLs returns the URL of each server.
func (g Group) URLs() []string {
	urls := make([]string, len(g))
	for i, s := range g {
		urls[i] = s.URL()
	}
	return urls
}

// Close closes every server.
func (g Group) Close() {
	for _, s := range g {
		s.Close()
	}
}

// seedURL returns one URL that names every server, after the given query parameters.
func (g Group) seedURL(query ...string) string {
	for _, s := range g[1:] {
		query = append(query, "addr="+s.Addr())
	}
	return g[0].URL() + "?" + strings.Join(query, "&")
}

// live returns the servers that are neither killed nor frozen.
func (g Group) live() Group {
	return slices.DeleteFunc(slices.Clone(g), func(s *Server) bool { return !s.live() })
}

// liveAt returns the server at addr, provided that it is live.
func (g Group) liveAt(addr string) (*Server, error) {
	for _, s := range g.live() {
		if s.Addr() == addr {
			return s, nil
		}
	}
	return nil, fmt.Errorf("no live server at %q", addr)
}

// agree puts a question to every live server, and returns the answer if they all give the same.
func (g Group) agree(ask func(*Server) (string, error)) (string, error) {
	var answers []string
	for _, s := range g.live() {
		answer, err := ask(s)
		if err != nil {
			return "", err
		}
		answers = append(answers, answer)
	}
	if answers = slices.Compact(answers); len(answers) != 1 {
		return "", fmt.Errorf("want one answer from the live servers, got %q", answers)
	}
	return answers[0], nil
}
