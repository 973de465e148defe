package wire

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
)

// Statuses returns the call that reads several locks.
func (c Codec) Statuses(keys []string) link.Call { return c.admin("status", nil, keys...) }

// DecodeStatuses reads the reply to Statuses.
func DecodeStatuses(keys []string, result link.Result) ([]store.Status, error) {
	messages, err := split(result, len(keys))
	if err != nil {
		return nil, err
	}
	statuses := make([]store.Status, len(keys))
	for i, message := range messages {
		if statuses[i], err = decodeStatus(keys[i], message); errors.Is(err, errs.ErrInvalid) {
			return nil, fmt.Errorf("%.100q: %w", keys[i], err)
		} else if err != nil {
			return nil, err
		}
	}
	return statuses, nil
}

// Parties returns the call that reads who has a lock, and who waits for it.
func (c Codec) Parties(key string) link.Call { return c.admin("parties", nil, key) }

// DecodeParties reads the reply to Parties.
func DecodeParties(result link.Result) (parties []store.Party, err error) {
	messages, err := split(result, 1)
	if err != nil {
		return nil, err
	}
	fields, err := partsOf(&messages[0], 2)
	if err != nil {
		return nil, err
	}
	holders, errHolders := rows(fields[0], 3)
	waiters, errWaiters := rows(fields[1], 2)
	if errHolders != nil || errWaiters != nil {
		return nil, errShape
	}
	for _, row := range holders {
		permits, err := strconv.Atoi(row[1])
		if err != nil {
			return nil, errShape
		}
		parties = append(parties, store.Party{Owner: row[0], Holds: true, Permits: permits, Note: noteIn(row[2]), Since: store.Granted(row[0])})
	}
	for _, row := range waiters {
		position, err := strconv.ParseFloat(row[1], 64) // a score, which a server may write with an exponent
		if err != nil {
			return nil, errShape
		}
		parties = append(parties, store.Party{Owner: row[0], Since: time.UnixMicro(int64(position))})
	}
	slices.SortFunc(parties, store.Party.Compare)
	return parties, nil
}

// rows reads an array of arrays, each of so many strings.
func rows(message rueidis.RedisMessage, width int) ([][]string, error) {
	items, err := message.ToArray()
	table := make([][]string, len(items))
	for i, item := range items {
		if table[i], _ = item.AsStrSlice(); len(table[i]) != width {
			return nil, errShape
		}
	}
	return table, err
}
