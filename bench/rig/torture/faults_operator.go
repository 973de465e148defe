package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/actorlock/actorlock/manager"
)

const (
	// grace is how long a broken lock waits for its holder to hear of it.
	grace = 500 * time.Millisecond
	// calmBreaks is how many held locks are broken once every client can hear.
	calmBreaks = 20
)

// breaking is the fault of an operator who breaks every lock.
func (t *trial) breaking() fault {
	return fault{name: "ForceUnlock", lossy: true, breaks: true, inject: func(*rand.Rand) error {
		_, err := t.forceUnlock()
		return err
	}}
}

// breakInCalm follows the other faults. Amid those, few breaks have a holder that can surely be told.
func (t *trial) breakInCalm() error {
	time.Sleep(time.Duration(t.journal.allHearAt() - now()))
	// A holder on a slow link hears late, though well within the grace. A waiter on a fast one must wait for it.
	for _, m := range t.fleet[:clientCount/2] {
		for _, p := range m.proxies {
			p.SetDelay(grace / 20)
			defer p.SetDelay(0)
		}
	}
	deadline := time.Now().Add(progressTimeout)
	for broken := 0; broken < calmBreaks; time.Sleep(lease / 5) {
		if time.Now().After(deadline) {
			return fmt.Errorf("only %d locks could be broken in %v", broken, progressTimeout)
		}
		f := t.breaking()
		f.inject = func(*rand.Rand) error {
			n, err := t.forceUnlock()
			broken += n
			return err
		}
		if _, err := f.strike(t.journal, t.rng); err != nil {
			return err
		}
	}
	return nil
}

// forceUnlock breaks locks from a manager of its own. That manager uses no proxy, so its requests
// cannot land long after the fault is recorded as over.
func (d *deployment) forceUnlock() (broken int, err error) {
	direct := d.access
	direct.Routes = map[string]string{}
	for _, addr := range d.addrs() {
		direct.Routes[addr] = addr
	}
	operator, err := direct.open(0, slog.New(slog.DiscardHandler))
	if err != nil {
		return 0, err
	}
	ctx := context.Background()
	defer func() { err = errors.Join(err, operator.Close(ctx)) }()

	struck := false
	for _, name := range names {
		removed, err := operator.ForceUnlock(ctx, name)
		if err != nil && !errors.Is(err, manager.ErrUnavailable) {
			return broken, err
		}
		if removed {
			broken++
		}
		// On Redlock even a call that reports false may have removed the key from some servers.
		struck = struck || removed || err != nil || d.isRedlock()
	}
	if !struck {
		return 0, errMissed
	}
	return broken, nil
}
