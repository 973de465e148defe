// Package fencing is the recipe of docs/fencing.md: a read-modify-write that a paused holder cannot spoil.
package fencing

import (
	"context"
	"database/sql"
	"errors"

	"github.com/actorlock/actorlock/manager"
)

const (
	// The read stamps the row with the token, which shuts out every earlier holder.
	readSQL = `UPDATE accounts SET fence = $2 WHERE id = $1 AND fence <= $2 RETURNING balance`

	// The write counts only if the row still has that stamp.
	writeSQL = `UPDATE accounts SET balance = $3 WHERE id = $1 AND fence = $2 RETURNING balance`
)

// ErrRefused means that the balance was not changed.
var ErrRefused = errors.New("a later holder has been here, or there is no such account")

// Update changes an account's balance under the account's lock.
func Update(ctx context.Context, locks *manager.Manager, db *sql.DB, id string, change func(int64) int64) error {
	name := "account:" + id
	return locks.Do(ctx, name, func(ctx context.Context) error {
		token := manager.FromContext(ctx, name).Fence()
		return readAndWrite(ctx, db, id, token, change)
	}, manager.WithFence())
}

func readAndWrite(ctx context.Context, db *sql.DB, id string, token int64, change func(int64) int64) error {
	var balance int64
	err := db.QueryRowContext(ctx, readSQL, id, token).Scan(&balance)
	if err == nil {
		err = db.QueryRowContext(ctx, writeSQL, id, token, change(balance)).Scan(&balance)
	}
	if errors.Is(err, sql.ErrNoRows) {
		return ErrRefused
	}
	return err
}
