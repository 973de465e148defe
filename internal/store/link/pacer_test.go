package link

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
)

func TestADialWithAnOldPasswordFailsOnlyThoseWhoCameBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLink(Config{Timeout: 2 * time.Second})
		defer l.Close()
		errorReplies := make(chan error, 1)
		errorReplies <- &errs.Fault{Err: errors.New("WRONGPASS"), Lasting: true}
		close(errorReplies)
		p := &pacer{link: l, pause: dialPause, work: func() error {
			time.Sleep(10 * time.Millisecond)
			return <-errorReplies
		}}

		go func() { assert.ErrorContains(t, p.do(t.Context()), "WRONGPASS") }()
		time.Sleep(5 * time.Millisecond)
		require.NoError(t, p.do(t.Context()))
	})
}

func TestACallerThatJustMissedTheConnectingWaitsForNoPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLink(Config{})
		defer l.Close()
		runs, began := 0, time.Now()
		p := &pacer{link: l, pause: dialPause, work: func() error { runs++; return nil }, needless: func() bool { return runs > 0 }}
		require.NoError(t, p.do(t.Context()))
		require.NoError(t, p.do(t.Context()))
		require.Equal(t, 1, runs)
		require.Zero(t, time.Since(began))
	})
}
