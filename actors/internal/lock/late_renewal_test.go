package lock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store"
)

func TestALateRenewalCountsOnceWhetherItsAlarmOrItsReplyIsHandledFirst(t *testing.T) {
	withAlarms := (*story).pass
	withoutAlarms := func(s *story, d time.Duration) { s.now = s.now.add(d) }
	for _, pass := range []func(*story, time.Duration){withAlarms, withoutAlarms} {
		s := newStory(t)
		s.hold(renewed)

		s.pass(lease30 / 3)
		pass(s, s.lock.cfg.Timeout/2)
		s.reply(store.Renew, granted)
		require.Zero(t, s.incidents[RenewalFailed])

		s.pass(lease30/3 - s.lock.cfg.Timeout/2)
		pass(s, s.lock.cfg.Timeout)
		s.reply(store.Renew, granted)
		require.Equal(t, 1, s.incidents[RenewalFailed])
	}
}
