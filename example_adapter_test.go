package actorlock_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/actorlock/actorlock/manager"
)

// A Locker is what some other library asks for.
type Locker interface {
	Lock(ctx context.Context) error
	Unlock() error
}

type namedLock struct {
	m    *manager.Manager
	name string
	hold atomic.Pointer[manager.Hold]
}

func (l *namedLock) Lock(ctx context.Context) error {
	h, err := l.m.Lock(ctx, l.name, manager.WithDetached())
	if err == nil {
		l.hold.Store(h)
	}
	return err
}

// Unlock is ErrInvalid if the lock is not held, since that is what a nil Hold says.
func (l *namedLock) Unlock() error { return l.hold.Swap(nil).Unlock() }

// Many callers of such an interface cancel ctx as soon as Lock returns. With
// WithDetached that ends only the wait, and not the hold's context.
func Example_adapter() {
	server := redis()
	defer server.Close()
	m, exit := process(server, manager.Config{})
	defer exit()
	adapter := &namedLock{m: m, name: "upload:7"}
	var locker Locker = adapter

	ctx, cancel := context.WithCancel(context.Background())
	check(locker.Lock(ctx))
	cancel()
	fmt.Println("work can go on:", adapter.hold.Load().Context().Err() == nil)
	fmt.Println(locker.Unlock())
	fmt.Println("a second Unlock is refused:", errors.Is(locker.Unlock(), manager.ErrInvalid))
	// Output:
	// work can go on: true
	// <nil>
	// a second Unlock is refused: true
}
