//go:build recipes && linux

package fencing

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

const (
	patience   = 30 * time.Second
	shortLease = time.Second

	// asDepositor makes this test binary the process that is paused.
	asDepositor = "ACTORLOCK_TEST_AS_DEPOSITOR"
)

func TestMain(m *testing.M) {
	if os.Getenv(asDepositor) == "" {
		os.Exit(m.Run())
	}
	if err := serveAsDepositor(os.Args[1], os.Args[2], os.Args[3], os.Args[4]); err != nil {
		log.Fatal(err)
	}
}

// A method is a way to read and write an account with a token.
type method func(ctx context.Context, db *sql.DB, id string, token int64, change func(int64) int64) error

var methods = map[string]method{"recipe": readAndWrite, "write only": fenceOnlyTheWrite}

// fenceOnlyTheWrite is the usual advice, which is wrong for a write that depends on a read.
func fenceOnlyTheWrite(ctx context.Context, db *sql.DB, id string, token int64, change func(int64) int64) error {
	const write = `
		UPDATE accounts SET balance = $3, fence = $2 WHERE id = $1 AND fence <= $2
		RETURNING balance`
	var balance int64
	err := db.QueryRowContext(ctx, `SELECT balance FROM accounts WHERE id = $1`, id).Scan(&balance)
	if err == nil {
		err = db.QueryRowContext(ctx, write, id, token, change(balance)).Scan(&balance)
	}
	if errors.Is(err, sql.ErrNoRows) {
		return ErrRefused
	}
	return err
}

// A bank is one process's hold on the servers, and the account that it works on.
type bank struct {
	locks  *manager.Manager
	db     *sql.DB
	id     string
	method method
}

// deposit adds 1, and calls pause between its read and its write. It reports whether the database took the write.
func (b bank) deposit(pause func(), lease manager.Option) (accepted bool, _ error) {
	hold, err := b.locks.Lock(context.Background(), "account:"+b.id, manager.WithFence(), manager.WithWait(patience), lease)
	if err != nil {
		return false, err
	}
	defer func() { _ = hold.Unlock() }() // a paused holder has lost it

	// The hold's context is left out, since a pause may come just after the driver's last look at it.
	err = b.method(context.Background(), b.db, b.id, hold.Fence(), func(balance int64) int64 {
		pause()
		return balance + 1
	})
	if errors.Is(err, ErrRefused) {
		return false, nil
	}
	return err == nil, err
}

func openLocks(url string) (*manager.Manager, error) {
	return manager.Open(url, manager.Config{Logger: slog.New(slog.DiscardHandler)})
}

// serveAsDepositor prints a line once it has read, writes when its input ends, and prints whether that was accepted.
func serveAsDepositor(url, source, id, method string) error {
	locks, err := openLocks(url)
	if err != nil {
		return err
	}
	db, err := sql.Open("postgres", source)
	if err != nil {
		return err
	}
	accepted, err := bank{locks, db, id, methods[method]}.deposit(func() {
		fmt.Println("read")
		_, _ = fmt.Scanln()
	}, manager.WithRenewedLease(shortLease))
	fmt.Println(accepted)
	return err
}

// A site is a test's account, on servers that the tests share.
type site struct {
	*testing.T
	bank
	url, source string // of Redis, and of PostgreSQL
	methodName  string
}

func newSite(t *testing.T, url, source, method string) *site {
	t.Parallel()
	locks, err := openLocks(url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = locks.Close(t.Context()) }) // which has ended, so it does not wait for holds
	db := connect(t, source)
	_, err = db.Exec(`INSERT INTO accounts VALUES ($1, 0)`, t.Name())
	require.NoError(t, err)
	return &site{T: t, bank: bank{locks, db, t.Name(), methods[method]}, url: url, source: source, methodName: method}
}

func (s *site) balance() (balance int) {
	require.NoError(s, s.db.QueryRow(`SELECT balance FROM accounts WHERE id = $1`, s.id).Scan(&balance))
	return balance
}

// A wake lets a paused holder go on to its write, and reports whether that was accepted.
type wake func() (accepted bool)

// pauseProcess has another process read, and then freezes it.
func (s *site) pauseProcess() wake {
	child, err := redistest.StartPipedChild(redistest.SelfCommand(asDepositor, "1", s.url, s.source, s.id, s.methodName))
	require.NoError(s, err)
	s.Cleanup(child.Close)

	lines := bufio.NewScanner(child.Output)
	require.True(s, lines.Scan())
	require.Equal(s, "read", lines.Text())
	child.Freeze()
	return func() bool {
		child.Thaw()
		require.NoError(s, child.Input.Close())
		require.True(s, lines.Scan())
		require.True(s, child.State().Success())
		return lines.Text() == "true"
	}
}

// pauseGoroutine has a goroutine of this process read, and then blocks it. Its lease is fixed, or the process would renew it.
func (s *site) pauseGoroutine() wake {
	paused := make(chan struct{})
	woken := make(chan struct{})
	result := make(chan bool, 1)
	go func() {
		accepted, err := s.deposit(func() {
			close(paused)
			<-woken
		}, manager.WithFixedLease(shortLease))
		assert.NoError(s, err)
		result <- accepted
	}()
	select {
	case <-paused:
	case <-result:
		s.Fatal("the first holder did not read")
	}
	return func() bool {
		close(woken)
		return <-result
	}
}

// overlap has the paused holder write between the next holder's read and write, and reports whether that was accepted.
func (s *site) overlap(stale wake) (staleAccepted bool) {
	accepted, err := s.deposit(func() { staleAccepted = stale() }, nil)
	require.NoError(s, err)
	require.True(s, accepted)
	return staleAccepted
}

func increment(balance int64) int64 { return balance + 1 }

func TestFencing(t *testing.T) {
	url := redistest.NewServer(t).URL()
	source := startPostgres(t)

	for holder, pause := range map[string]func(*site) wake{"process": (*site).pauseProcess, "goroutine": (*site).pauseGoroutine} {
		t.Run("a fence on the write alone loses the update of a paused "+holder, func(t *testing.T) {
			s := newSite(t, url, source, "write only")
			assert.True(t, s.overlap(pause(s)))
			assert.Equal(t, 1, s.balance(), "after two deposits that were both accepted")
		})
		t.Run("a paused "+holder+" is refused once the next holder has read", func(t *testing.T) {
			s := newSite(t, url, source, "recipe")
			assert.False(t, s.overlap(pause(s)))
			assert.Equal(t, 1, s.balance())
		})
		t.Run("a paused "+holder+" is refused once the next holder has written", func(t *testing.T) {
			s := newSite(t, url, source, "recipe")
			stale := pause(s)
			require.NoError(t, Update(t.Context(), s.locks, s.db, s.id, func(int64) int64 { return 100 }))
			assert.False(t, stale())
			assert.Equal(t, 100, s.balance())
		})
		t.Run("the write of a paused "+holder+" counts until the next holder has read", func(t *testing.T) {
			s := newSite(t, url, source, "recipe")
			stale := pause(s)
			next, err := s.locks.Lock(t.Context(), "account:"+s.id, manager.WithFence(), manager.WithWait(patience))
			require.NoError(t, err)
			assert.True(t, stale())
			require.NoError(t, readAndWrite(t.Context(), s.db, s.id, next.Fence(), increment))
			require.NoError(t, next.Unlock())
			assert.Equal(t, 2, s.balance())
		})
	}

	t.Run("a holder that was paused before its read is refused", func(t *testing.T) {
		s := newSite(t, url, source, "recipe")
		stale, err := s.locks.Lock(t.Context(), "account:"+s.id, manager.WithFence(), manager.WithFixedLease(shortLease))
		require.NoError(t, err)
		require.NoError(t, Update(context.Background(), s.locks, s.db, s.id, func(balance int64) int64 {
			assert.ErrorIs(t, readAndWrite(t.Context(), s.db, s.id, stale.Fence(), increment), ErrRefused)
			return balance + 100
		}))
		assert.Equal(t, 100, s.balance())
	})

	t.Run("goroutines that pass the lock to each other are never refused", func(t *testing.T) {
		s := newSite(t, url, source, "recipe")
		var group sync.WaitGroup
		for range 2 {
			group.Go(func() {
				for range 100 {
					assert.NoError(t, Update(t.Context(), s.locks, s.db, s.id, increment))
				}
			})
		}
		group.Wait()
		assert.Equal(t, 200, s.balance())
	})

	t.Run("an unknown account is refused", func(t *testing.T) {
		s := newSite(t, url, source, "recipe")
		assert.ErrorIs(t, Update(t.Context(), s.locks, s.db, "unknown", increment), ErrRefused)
	})
}
