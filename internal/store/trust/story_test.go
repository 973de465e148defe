package trust_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/trust"
)

// A story is one process, and what its sentinels tell it. A sentinel's address is its id, unless a story says otherwise.
type story struct {
	*testing.T
	*trust.Sentinels
	now time.Time
}

var trio = []string{"a", "b", "c"}

func begin(t *testing.T, url ...string) *story {
	now := timeOf(0)
	return &story{t, trust.NewSentinels(now, url), now}
}

// settled begins with the trio naming "old", which has two replicas.
func settled(t *testing.T, url ...string) *story {
	s := begin(t, url...)
	s.during(3*time.Second, func() {
		s.agree("old", 0, trio...)
		s.look(0, 0)
	})
	s.wait(2 * time.Second)
	s.agree("old", 0, trio...)
	s.uses("old")
	return s
}

// viewOf is the answer of a healthy sentinel, which hears the rest of its group.
func viewOf(id, primary string, epoch int64, group ...string) trust.View {
	v := trust.View{ID: id, Primary: primary, Epoch: epoch, DownAfter: 10 * time.Second, Replicas: 2}
	for _, peer := range group {
		if peer != id {
			v.Peers = append(v.Peers, trust.Peer{ID: peer, Addr: peer})
		}
	}
	return v
}

// strangerView is the answer of a sentinel of another group, which has failed over often.
func strangerView() trust.View { return viewOf("x", "theirs", 99, "x", "y", "z") }

func (s *story) hear(addr string, v trust.View) { s.Hear(s.now, s.now, addr, v) }

// agree has some of the trio answer.
func (s *story) agree(primary string, epoch int64, who ...string) {
	for _, id := range who {
		s.hear(id, viewOf(id, primary, epoch, trio...))
	}
}

func (s *story) silent(addrs ...string) {
	for _, addr := range addrs {
		s.Miss(s.now, addr, false)
	}
}

func (s *story) wait(d time.Duration) { s.now = s.now.Add(d) }

// during repeats do four times a second.
func (s *story) during(d time.Duration, do func()) {
	for range 4 * d / time.Second {
		do()
		s.wait(time.Second / 4)
	}
}

// look has the primary show its replicas' lags, and reports whether that deposes it.
func (s *story) look(lags ...time.Duration) bool {
	return s.Look(s.now, s.Choose(s.now).Term, trust.Look{Asked: s.now, Lags: lags})
}

func (s *story) lookDenied() bool {
	return s.Look(s.now, s.Choose(s.now).Term, trust.Look{Asked: s.now, Denied: true})
}

func (s *story) uses(addr string) {
	s.Helper()
	require.Equal(s, addr, s.Choose(s.now).Addr)
}

func (s *story) admits(needs ...trust.Need) {
	s.Helper()
	for _, need := range needs {
		require.NoError(s, s.Admit(s.now, need), "need %d", need)
	}
}

func (s *story) holdsBack(needs ...trust.Need) {
	s.Helper()
	for _, need := range needs {
		require.Positive(s, errs.HeldBack(s.Admit(s.now, need)), "need %d", need)
	}
}

func (s *story) rejects(needs ...trust.Need) {
	s.Helper()
	for _, need := range needs {
		err := s.Admit(s.now, need)
		require.ErrorIs(s, err, errs.ErrUnavailable, "need %d", need)
		require.Zero(s, errs.HeldBack(err), "need %d", need)
	}
}
