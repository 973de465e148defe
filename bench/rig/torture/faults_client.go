package main

import (
	"math/rand/v2"
	"time"
)

// clientFaults pause and kill client processes.
func clientFaults(fleet []*member, counter *Counter) []fault {
	return []fault{
		{name: "client paused", inject: func(rng *rand.Rand) error {
			m := pick(rng, fleet)
			defer disturb(m)()
			m.Freeze()
			defer m.Thaw()
			linger(rng)
			return nil
		}},
		{name: "client killed", inject: func(rng *rand.Rand) error {
			m := pick(rng, fleet)
			defer disturb(m)()
			m.crash()
			return m.start(rng.Uint64())
		}},
		{name: "holder paused past its lease", inject: func(*rand.Rand) error { return pauseHolder(fleet, counter) }},
	}
}

// pauseHolder stops a client between its read and its write, until others have written. Without a
// fence check, that is sure to lose their updates.
func pauseHolder(fleet []*member, counter *Counter) error {
	read, err := counter.detain(func(Access) bool { return true })
	if err != nil {
		return err
	}
	m, before := fleet[read.Client], counter.writes(read.Name)
	defer disturb(m)()
	m.Freeze()
	defer m.Thaw()
	close(read.resume)
	time.Sleep(lease)
	eventually(4*lease, func() bool { return counter.writes(read.Name) > before })
	return nil
}
