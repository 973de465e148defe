package wire

import (
	"fmt"
	"strconv"
	"time"
)

// terms is a JSON object that is being written, with the terms of a request. It is written by hand,
// since encoding/json would replace those bytes of a note or an owner that are not UTF-8.
//
// Each method appends a comma and one member, and returns the longer slice, as append does. Then json
// closes the object. Most methods leave out a zero value, which is what an absent term means to a script.
type terms []byte

// name begins a member. Its value must follow.
func (t terms) name(name string) terms {
	t = append(t, ',', '"')
	t = append(t, name...)
	return append(t, '"', ':')
}

// number writes n, even if it is 0.
func (t terms) number(name string, n int64) terms { return strconv.AppendInt(t.name(name), n, 10) }

// nonZero writes n, unless it is 0.
func (t terms) nonZero(name string, n int64) terms {
	if n == 0 {
		return t
	}
	return t.number(name, n)
}

// list writes numbers as text, which a script can pass to Redis as it is. There must be at least one.
func (t terms) list(name string, numbers []int64) terms {
	t = append(t.name(name), '[')
	for _, n := range numbers {
		t = append(t, '"')
		t = strconv.AppendInt(t, n, 10)
		t = append(t, '"', ',')
	}
	t[len(t)-1] = ']' // over the last comma
	return t
}

// duration writes d in milliseconds, rounded up, unless that is 0.
func (t terms) duration(name string, d time.Duration) terms { return t.nonZero(name, millis(d)) }

// flag writes true if on is set, and otherwise nothing.
func (t terms) flag(name string, on bool) terms {
	if !on {
		return t
	}
	return append(t.name(name), "true"...)
}

// text writes s, unless it is empty. It escapes only the bytes that JSON forbids in a string.
func (t terms) text(name, s string) terms {
	if s == "" {
		return t
	}
	t = append(t.name(name), '"')
	for _, b := range []byte(s) {
		if b < ' ' || b == '"' || b == '\\' {
			t = append(t, fmt.Sprintf(`\u%04x`, b)...)
		} else {
			t = append(t, b)
		}
	}
	return append(t, '"')
}

// json closes the object and returns it. There must be at least one member.
func (t terms) json() []byte {
	t[0] = '{' // over the first comma
	return append(t, '}')
}
