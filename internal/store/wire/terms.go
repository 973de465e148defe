package wire

import (
	"fmt"
	"strconv"
	"time"
)

// terms is a JSON object in the making. It is not encoding/json's, which would
// replace the bytes of a note or an owner that are not UTF-8.
//
// All methods but number leave out a zero value.
type terms []byte

func (t terms) name(name string) terms {
	t = append(t, ',', '"')
	t = append(t, name...)
	return append(t, '"', ':')
}

func (t terms) number(name string, n int64) terms { return strconv.AppendInt(t.name(name), n, 10) }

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
		t = strconv.AppendInt(append(t, '"'), n, 10)
		t = append(t, '"', ',')
	}
	t[len(t)-1] = ']' // over the last comma
	return t
}

func (t terms) duration(name string, d time.Duration) terms { return t.nonZero(name, millis(d)) }

func (t terms) flag(name string, on bool) terms {
	if !on {
		return t
	}
	return append(t.name(name), "true"...)
}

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

func (t terms) json() []byte {
	t[0] = '{' // over the first comma
	return append(t, '}')
}
