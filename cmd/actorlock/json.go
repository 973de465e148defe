package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/actorlock/actorlock/manager"
)

// A record is a lock as -json prints it. JSON cannot carry bytes that are not
// UTF-8, so a text that has some is also given whole, in base64.
// docs/command.md says what each field means.
type record struct {
	Name        string    `json:"name"`
	NameBase64  []byte    `json:"name_base64,omitempty"`
	Locked      bool      `json:"locked"`
	Owner       string    `json:"owner"`
	OwnerBase64 []byte    `json:"owner_base64,omitempty"`
	Note        string    `json:"note"`
	NoteBase64  []byte    `json:"note_base64,omitempty"`
	Since       time.Time `json:"since,omitzero"`
	TTL         int64     `json:"ttl_ms"`
	Sharers     int       `json:"sharers"`
	Permits     int       `json:"permits"`
	Waiting     int       `json:"waiting_processes"`
}

func recordOf(lock manager.Entry) record {
	return record{
		Name:        lock.Name,
		NameBase64:  unlessUTF8(lock.Name),
		Locked:      lock.Locked,
		Owner:       lock.Owner,
		OwnerBase64: unlessUTF8(lock.Owner),
		Note:        lock.Note,
		NoteBase64:  unlessUTF8(lock.Note),
		Since:       lock.Since.UTC(),
		TTL:         lock.TTL.Milliseconds(),
		Sharers:     lock.Sharers,
		Permits:     lock.Permits,
		Waiting:     lock.WaitingProcesses,
	}
}

// recordsOf never returns nil, so that an empty list is printed as [].
func recordsOf(locks []manager.Entry) []record {
	records := make([]record, len(locks))
	for i, lock := range locks {
		records[i] = recordOf(lock)
	}
	return records
}

// A change is what watch prints.
type change struct {
	Time time.Time `json:"time"`
	record
}

// A detail is what show prints.
type detail struct {
	record
	Parties []party `json:"parties"`
}

// A party is a manager.Party as -json prints it: one process that holds the lock, or waits for it.
type party struct {
	Owner       string    `json:"owner"`
	OwnerBase64 []byte    `json:"owner_base64,omitempty"`
	Holds       bool      `json:"holds"`
	Permits     int       `json:"permits"`
	Note        string    `json:"note"`
	NoteBase64  []byte    `json:"note_base64,omitempty"`
	Since       time.Time `json:"since,omitzero"`
}

func detailOf(lock manager.Entry, parties []manager.Party) detail {
	d := detail{record: recordOf(lock), Parties: make([]party, len(parties))}
	for i, p := range parties {
		d.Parties[i] = party{
			Owner:       p.Owner,
			OwnerBase64: unlessUTF8(p.Owner),
			Holds:       p.Holds,
			Permits:     p.Permits,
			Note:        p.Note,
			NoteBase64:  unlessUTF8(p.Note),
			Since:       p.Since.UTC(),
		}
	}
	return d
}

// unlessUTF8 returns the bytes for a base64 field, or nil if the text needs none.
func unlessUTF8(text string) []byte {
	if utf8.ValidString(text) {
		return nil
	}
	return []byte(text)
}

// These are the indents for printJSON.
const (
	oneLine  = ""
	indented = "  "
)

// printJSON prints a value on standard output. It escapes even the invisible characters that
// JSON allows in a string, since this too is read on terminals.
func printJSON[T record | []record | detail | change](value T, indent string) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	out := bufio.NewWriter(os.Stdout) // Flush reports the errors of the writes
	for _, r := range encoded.String() {
		if r == '\n' || strconv.IsPrint(r) {
			_, _ = out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			_, _ = fmt.Fprintf(out, `\u%04x`, unit)
		}
	}
	return out.Flush()
}
