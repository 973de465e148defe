package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/actorlock/actorlock/manager"
)

// describeMode says whether a lock is free, exclusive or shared.
func describeMode(s manager.Status) string {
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

// describeHolder says in a phrase who has a lock, as far as s tells.
func describeHolder(s manager.Status) string {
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

// describeParty says whether a process holds or waits.
func describeParty(p manager.Party) string {
	switch {
	case !p.Holds:
		return "waits"
	case p.Permits == 0:
		return "holds"
	}
	return "holds " + count(p.Permits, "permit", "permits")
}

// age returns the time from since to now, or "-" if since is unknown.
func age(since, now time.Time) string {
	if since.IsZero() {
		return "-"
	}
	return brief(max(now.Sub(since), 0)) // the holder's clock may be ahead
}

// brief rounds a duration to seconds, or to milliseconds if it is under a second.
func brief(d time.Duration) string {
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// count returns n with the singular or the plural of a noun.
func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.Itoa(n) + " " + many
}
