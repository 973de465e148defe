package wire

import (
	"errors"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
)

// errMissed says that a TOUCH did not find all of its keys. Every query of that call gets it,
// since Redis says only how many keys it found.
var errMissed = &errs.Fault{Err: errors.New("one of the keys that were touched is not there")}

// Split divides the result of a call that EncodeQueries made for so many queries of one form, and
// calls each with the part for each query. Only the admin script answers its queries one by one.
// With any other form, each part is the whole result.
func Split(form Form, queries int, result link.Result, each func(i int, part link.Result)) {
	var replies reader // stays empty unless the form is AdminForm
	switch form {
	case AdminForm:
		replies = read(result, queries)
		result.Err = replies.err
	case TouchForm:
		found, _ := result.Message.AsInt64()
		if found != int64(queries) {
			result.Err = errMissed
		}
	}
	for i := range queries {
		if replies.more() {
			result.Message = *replies.next()
		}
		each(i, result)
	}
}

// answer returns a reader of the part that Split gave to one query of the admin script.
func answer(part link.Result) reader {
	if part.Err != nil {
		return reader{err: part.Err}
	}
	return open(&part.Message)
}

// DecodeStatus reads the answer to Status.
func DecodeStatus(key string, part link.Result) store.Status {
	r := answer(part)
	status := store.Status{Key: key}
	status.Waiting = int(r.number())
	status.Owner = r.text()
	status.Note = r.note()
	status.TTL = r.duration()
	status.Sharers = int(r.number())
	status.Permits = int(r.number())
	if status.Owner != "" {
		status.Stable = r.duration()
	}
	if r.err != nil {
		return store.Status{Key: key, Err: r.err}
	}
	return status
}

// DecodeParties reads the answer to Parties. It puts holders first, and each group in order of arrival.
func DecodeParties(part link.Result) (parties []store.Party, err error) {
	r := answer(part)
	for r.more() {
		var p store.Party
		p.Owner = r.text()
		p.Permits = int(r.number())
		p.Note = r.note()
		position := r.number() // when a waiter joined the queue, or 0 for a holder
		if position == 0 {
			p.Holds = true
			p.Since = store.Granted(p.Owner)
		} else {
			p.Since = time.UnixMicro(position)
		}
		parties = append(parties, p)
	}
	slices.SortFunc(parties, store.Party.Compare)
	return parties, r.err
}

// DecodeRemove reads the answer to Remove.
func DecodeRemove(part link.Result) (removal store.Removal, err error) {
	r := answer(part)
	removal.Unfinished = r.number() == 1
	for r.more() {
		removal.Fields = append(removal.Fields, r.text())
	}
	// If the query was sent twice, the second copy does not find what the first has broken.
	removal.Found = len(removal.Fields) > 0 || part.Resent
	return removal, r.err
}

// DecodeScan reads the answer to Scan. A cursor of 0 ends the scan.
func DecodeScan(part link.Result) (keys []string, cursor uint64, err error) {
	if part.Err != nil {
		return nil, 0, part.Err
	}
	page, err := part.Message.AsScanEntry()
	if err != nil {
		return nil, 0, errShape
	}
	return page.Elements, page.Cursor, nil
}

// DecodeEvictions reads the answer to Evictions.
func DecodeEvictions(part link.Result) (int64, error) {
	if part.Err != nil {
		return 0, part.Err
	}
	info, _ := part.Message.ToString()
	evictions, told := link.EvictedKeys(info)
	if !told {
		return 0, errShape
	}
	return evictions, nil
}
