package lock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

func TestOnlyAWaiterThatCanUseAShortKeyIsAnHeir(t *testing.T) {
	for name, tt := range map[string]struct {
		set   func(*Config)
		queue []Request
		heir  bool
	}{
		"renewed":           {nil, []Request{renewed, fenced}, true},
		"shared":            {nil, []Request{reader}, false},
		"fenced":            {nil, []Request{fenced}, false},
		"a minimum hold":    {nil, []Request{minHold}, false},
		"a fixed one waits": {nil, []Request{renewed, fixed(lease30), renewed}, false},
		"but far back":      {nil, atDepth(lookAhead, fixed(lease30)), true},
		"a short lease":     {func(c *Config) { c.Lease = time.Second / 2 }, []Request{leased(time.Second / 2)}, false},
		"a short Recheck":   {func(c *Config) { c.LeastHeirRecheck = c.Recheck + 1 }, []Request{renewed}, false},
		"no turn":           {func(c *Config) { c.Turn = -1 }, []Request{renewed}, false},
		"Redlock":           {func(c *Config) { c.Redlock = true }, []Request{renewed}, false},
		"replicas":          {func(c *Config) { c.Replicas = true }, []Request{renewed}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			if tt.set != nil {
				tt.set(s.lock.cfg)
			}
			s.behindARelease(tt.queue...)
			require.Equal(t, tt.heir, s.expect(store.Acquire).Place.Heir)
		})
	}
}

func TestAWriterBehindItsOwnReadersIsNoHeir(t *testing.T) {
	s := newStory(t)
	s.hold(reader)
	_, place := s.refuse(renewed)
	require.False(t, place.Place.Heir)
}

func TestAnInheritanceThatALaterRequestHasOvertakenIsOnlyAWake(t *testing.T) {
	s := newStory(t)
	c, place := s.refuse(renewed)
	s.send(Woken{})
	s.send(Woken{place.Serial})
	s.waits(c)
}

func TestAnInheritanceToAWaiterThatCannotUseItIsOnlyAWake(t *testing.T) {
	for _, req := range []Request{fenced, fixed(time.Second)} {
		s := newStory(t)
		heir, place := s.refuse(renewed)
		next := s.arrive(req)
		s.send(Withdrawn{heir.Claim})
		s.send(Woken{place.Serial})
		s.waits(next)
		require.Equal(t, refusal.Position, s.expect(store.Acquire).Place.Position)
	}
}

func TestAnInheritedKeyIsHandedOffOnlyToThoseItCanServe(t *testing.T) {
	for _, req := range []Request{fixed(1400 * time.Millisecond), minHold, fenced, reader} {
		s := newStory(t)
		heir, next := s.inherit(renewed), s.arrive(req)
		s.unlock(heir)
		s.waits(next)
	}
}

func TestAnHeirChecksInItsNoteAndThenHandsNothingOff(t *testing.T) {
	s := newStory(t)
	heir, next := s.inherit(noted(renewed)), s.arrive(renewed)
	s.send(Noticed{})
	checkIn := s.expect(store.Renew)
	require.Greater(t, checkIn.Serial, checkIn.Since)
	s.unlock(heir)
	s.waits(next)
}

func TestAnInheritanceThatFindsOnlyATryIsReleased(t *testing.T) {
	s := newStory(t)
	gone, _ := s.refuse(renewed)
	s.send(Withdrawn{gone.Claim})
	release := s.expect(store.Release)
	waiter, try := s.arrive(renewed), s.arrive(trying(renewed))
	s.answer(release, freed, nil)
	ask := s.expect(store.Acquire)
	s.send(Withdrawn{waiter.Claim})
	s.send(Woken{ask.Serial})
	s.answer(ask, refusal, nil)
	s.answered(try, errs.ErrNotAcquired)
	s.expect(store.Release)
}
