package main

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

const (
	// unproven is for how long a client may go on using a primary that is cut off. A sentinel's last
	// answer vouches for 2.5 s, the primary may then be without proof for 4 s, and it is looked at
	// four times a second.
	unproven = 2500*time.Millisecond + 4*time.Second + 2*250*time.Millisecond
	// standoff is for how long the partition lasts once its overlaps have no excuse.
	standoff = 3 * time.Second
)

// startPartitioned cuts the primary and half of the clients off from the replicas, the sentinels
// and the other clients.
func startPartitioned(string) (*deployment, error) {
	s, err := redistest.StartIsolableSentinel()
	if err != nil {
		return nil, err
	}
	d := &deployment{access: access{URLs: []string{s.URL()}}, servers: s.Servers, sentinels: s.Sentinels}
	d.plot = func(t *trial) []fault {
		partition := func(name string, cut func(*proxy)) fault {
			return fault{name: name, inject: func(rng *rand.Rand) error { return t.partition(rng, s, cut) }}
		}
		return []fault{partition("silent partition", (*proxy).Silence), partition("refusing partition", (*proxy).Refuse)}
	}
	return d, nil
}

func (t *trial) partition(rng *rand.Rand, s *redistest.Sentinel, cut func(*proxy)) error {
	former, err := s.Primary()
	if err != nil {
		return err
	}
	minority, majority := halves(rng, t.fleet)
	var severed []*proxy
	for _, m := range minority {
		severed = append(severed, slices.DeleteFunc(slices.Clone(m.proxies), func(p *proxy) bool { return p == m.proxyTo(former) })...)
	}
	for _, m := range majority {
		severed = append(severed, m.proxyTo(former))
	}

	began := now()
	mended := disturb(minority...)
	for _, p := range severed {
		cut(p)
	}
	strictFrom := now().add(unproven + trust)
	t.journal.lose(loss{from: began, until: strictFrom})
	if err := s.Isolate(former); err != nil {
		return err
	}
	time.Sleep(time.Duration(strictFrom - now()))
	time.Sleep(standoff)
	t.judgeSides(minority, majority, strictFrom)

	if err := s.Rejoin(former); err != nil {
		return err
	}
	for _, p := range severed {
		p.Heal()
	}
	mended()
	if err := s.Settle(); err != nil {
		return err
	}
	t.awaitProgress() // so that the next partition finds every client at work
	return nil
}

// judgeSides requires that only the side with the sentinels has had locks since some time.
func (t *trial) judgeSides(minority, majority []*member, since instant) {
	for _, m := range minority {
		if at := t.journal.lastValid(m.orders.Client); at > since {
			t.journal.violate("client %d had a valid hold at %v, on a primary that it should have left by %v", m.orders.Client, at, since)
		}
	}
	for _, m := range majority {
		if !eventually(progressTimeout, func() bool { return t.journal.lastValid(m.orders.Client) > since }) {
			t.journal.violate("client %d got no lock from the new primary", m.orders.Client)
		}
	}
}
