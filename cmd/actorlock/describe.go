package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/actorlock/actorlock/manager"
)

func mode(s manager.Status) string {
	switch {
	case !s.Locked:
		return "free"
	case s.Sharers == 0:
		return "exclusive"
	case s.Permits == 0:
		return fmt.Sprintf("shared by %d", s.Sharers)
	}
	return fmt.Sprintf("shared by %d, %s", s.Sharers, count(s.Permits, "permit", "permits"))
}

// holder says in a phrase who has a lock, as far as s tells.
func holder(s manager.Status) string {
	phrase := visible(s.Owner)
	if !s.Since.IsZero() {
		phrase += ", held for " + age(s.Since, time.Now())
	}
	if s.Note != "" {
		phrase += ", with the note " + strconv.Quote(s.Note)
	}
	if s.Sharers > 1 {
		phrase += ", and " + count(s.Sharers-1, "other process", "other processes")
	}
	return phrase
}

func state(p manager.Party) string {
	switch {
	case !p.Holds:
		return "waits"
	case p.Permits == 0:
		return "holds"
	}
	return "holds " + count(p.Permits, "permit", "permits")
}

func age(since, now time.Time) string {
	if since.IsZero() {
		return "-"
	}
	return brief(max(now.Sub(since), 0)) // the holder's clock may be ahead
}

func brief(d time.Duration) string {
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.Itoa(n) + " " + many
}
