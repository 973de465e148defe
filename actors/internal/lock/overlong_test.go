package lock

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

var overlong = store.Reply{Outcome: store.Done, Overlong: true}

func TestAKeyThatIsTooLongIsCutUnderANewSerialUntilThatIsConfirmed(t *testing.T) {
	s := newStory(t)
	s.hold(renewed)
	s.pass(lease30 / 3)
	renewal := s.reply(store.Renew, overlong)

	failed := s.fail(store.Renew, &errs.Fault{Err: io.EOF})
	require.Greater(t, failed.Serial, renewal.Serial)
	s.pass(time.Second)
	checkIn := s.reply(store.Renew, granted)
	require.Greater(t, checkIn.Serial, renewal.Serial)
	require.Equal(t, lease30, checkIn.Keep.TTL)
	s.isSilent()

	s.pass(lease30 / 3)
	require.Equal(t, checkIn.Serial, s.expect(store.Renew).Serial, "the owner changes no more")
}

func TestCuttingAKeyKeepsWhatExtendGave(t *testing.T) {
	s := newStory(t)
	extended := s.extend(s.hold(fixed(time.Minute)), time.Hour)
	s.reply(store.Renew, overlong)
	require.NoError(t, <-extended)
	require.Greater(t, s.expect(store.Renew).Keep.TTL, time.Hour)
}
