package redistest

import (
	"errors"
	"fmt"
	"time"
)

const (
	// commandTimeout bounds one exchange with a server.
	commandTimeout = 5 * time.Second
	// settleTimeout bounds a change of topology. The slowest is Sentinel's demotion of a former
	// primary, which can take two of its 10 s INFO periods.
	settleTimeout = 45 * time.Second
)

// await polls check until it returns nil, and on timeout reports its last complaint.
func await(goal string, check func() error) error {
	deadline := time.Now().Add(settleTimeout)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("redistest: waited %v for %s: %w", settleTimeout, goal, err)
		}
		time.Sleep(pause)
	}
}

// awaitServer is await for a check that finds a server.
func awaitServer(goal string, find func() (*Server, error)) (found *Server, err error) {
	err = await(goal, func() (err error) {
		found, err = find()
		return err
	})
	return found, err
}

// AwaitSilence waits until the servers have run no script for 50 ms. It asks no more than
// that, since sharers that stand back for Redisson poll every 100 ms.
func AwaitSilence(servers ...*Server) error {
	scripts := func() (total int, err error) {
		for _, s := range servers {
			calls, failure := s.Calls("eval", "evalsha")
			total, err = total+calls, errors.Join(err, failure)
		}
		return total, err
	}
	return await("scripts to stop", func() error {
		before, errBefore := scripts()
		time.Sleep(50 * time.Millisecond)
		after, errAfter := scripts()
		if err := errors.Join(errBefore, errAfter); err != nil || after == before {
			return err
		}
		return fmt.Errorf("%d more have run", after-before)
	})
}
