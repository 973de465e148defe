package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"
)

// A journal writes every op and fault to a file, and keeps in memory what the checks need.
type journal struct {
	mu         sync.Mutex
	file       *bufio.Writer // keeps its first error for Flush
	ops        int
	handoffs   int64
	holds      map[string][]*hold // by name
	byID       map[string]*hold
	firstGrant map[acquaintance]instant
	served     map[contender]instant
	validAt    [clientCount]instant // when each client last had a valid hold
	faults     map[string]int
	losses     []loss
	deaf       []deafness
	violations []string
}

type contender struct {
	client int
	name   string
	mode   mode
}

// An acquaintance is that of one process with the primary of one name.
type acquaintance struct{ process, name string }

func newJournal(file io.Writer) *journal {
	return &journal{
		file:       bufio.NewWriter(file),
		holds:      map[string][]*hold{},
		byID:       map[string]*hold{},
		firstGrant: map[acquaintance]instant{},
		served:     map[contender]instant{},
		faults:     map[string]int{},
	}
}

// follow reads a client's output to its end.
func (j *journal) follow(output io.Reader) {
	for lines := bufio.NewScanner(output); lines.Scan(); {
		var o op
		if err := json.Unmarshal(lines.Bytes(), &o); err != nil {
			j.violate("a client printed %q: %v", lines.Text(), err)
			continue
		}
		j.add(o, lines.Bytes())
		if o.Broken != "" {
			j.violate("broken promise (%s): %s", o.Broken, lines.Text())
		}
	}
}

func (j *journal) add(o op, line []byte) {
	j.mu.Lock()
	defer j.mu.Unlock()
	_, _ = fmt.Fprintf(j.file, "%s\n", line)
	j.ops++
	j.handoffs += o.Handoffs
	switch {
	case (o.Kind == opLock || o.Kind == opResume) && o.Err == "":
		if from := j.byID[o.From]; from != nil {
			from.validAt = o.Call // the ticket still worked, so nobody may have come between
		}
		h := &hold{claim: o.claim, id: o.Hold, client: o.Client, token: o.Token, asked: o.Call, granted: o.Return}
		known := acquaintance{o.process(), o.Name}
		h.knownSince = cmp.Or(j.firstGrant[known], o.Return)
		j.firstGrant[known] = h.knownSince
		j.holds[o.Name] = append(j.holds[o.Name], h)
		j.byID[o.Hold] = h
	case o.Kind == opCheck && o.Err == "":
		h := j.byID[o.Hold]
		h.validAt = o.Call
		j.validAt[o.Client] = max(j.validAt[o.Client], o.Call)
		who := contender{o.Client, cmp.Or(o.Target, o.Name), o.Mode}
		j.served[who] = max(j.served[who], h.asked)
	}
}

// fault records one that has just ended.
func (j *journal) fault(f fault, began instant) {
	j.mu.Lock()
	defer j.mu.Unlock()
	ended := now()
	_, _ = fmt.Fprintf(j.file, `{"Fault":%q,"Call":%d,"Return":%d,"Lossy":%t}`+"\n", f.name, began, ended, f.lossy)
	j.faults[f.name]++
	if !f.lossy {
		return
	}
	l := loss{from: began, until: ended.add(trust), hidden: f.hidden}
	if f.breaks {
		l.broken = ended
	}
	j.losses = append(j.losses, l)
}

// lose records a loss that is shorter than its fault.
func (j *journal) lose(l loss) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.losses = append(j.losses, l)
}

func (j *journal) lastValid(client int) instant {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.validAt[client]
}

func (j *journal) deafen(d deafness) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.deaf = append(j.deaf, d)
}

// allHearAt returns when the last deafness so far ends.
func (j *journal) allHearAt() (at instant) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, d := range j.deaf {
		at = max(at, d.until())
	}
	return at
}

func (j *journal) violate(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.violations = append(j.violations, fmt.Sprintf(format, args...))
}

// unserved lists who has had no valid hold that it asked for after since.
func (j *journal) unserved(a access, since instant) []contender {
	var all []contender
	for client := range clientCount {
		for _, name := range targets {
			for _, m := range a.modes(name) {
				all = append(all, contender{client, name, m})
			}
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.DeleteFunc(all, func(c contender) bool { return j.served[c] > since })
}
