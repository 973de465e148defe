package main

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

type proxy = redistest.Proxy

// networkFaults strike between clients and servers. None can remove a key.
func networkFaults(fleet []*member) []fault {
	weather := func(name string, r reach, begin, end func(*proxy)) fault {
		return fault{name: name, inject: func(rng *rand.Rand) error {
			proxies := drawProxies(rng, fleet)
			defer beginDeafness(ownersOf(proxies, fleet), r)()
			for _, p := range proxies {
				begin(p)
				defer end(p)
			}
			linger(rng)
			return nil
		}}
	}
	trap := func(name string, r reach, kind redistest.Fault) fault {
		return fault{name: name, inject: func(rng *rand.Rand) error {
			proxies := drawProxies(rng, fleet)
			defer beginDeafness(ownersOf(proxies, fleet), r)()
			return trapScripts(rng, proxies, kind)
		}}
	}
	delay := func(d time.Duration) func(*proxy) { return func(p *proxy) { p.SetDelay(d) } }
	// Lost messages count as a cut, since a sentinel announces a failover by them.
	return []fault{
		weather("cut connections", inReach, (*proxy).Cut, (*proxy).Cut),
		weather("refused connections", cutOff, (*proxy).Refuse, (*proxy).Heal),
		weather("silent connections", cutOff, (*proxy).Silence, (*proxy).Heal),
		weather("silent subscribers", cutOff, (*proxy).SilenceSubscribers, (*proxy).Cut),
		weather("lost messages", cutOff, (*proxy).DropMessages, (*proxy).Heal),
		weather("short delay", inReach, delay(lease/15), delay(0)),
		weather("long delay", cutOff, delay(lease/5), delay(0)),
		trap("lost request", inReach, redistest.DropRequest),
		trap("lost reply", inReach, redistest.DropReply),
		trap("late request", cutOff, redistest.HoldRequest),
		trap("late reply", cutOff, redistest.HoldReply),
		trap("repeated request", inReach, redistest.Record),
	}
}

// drawProxies picks all the links of one client, or each link by the toss of a coin.
func drawProxies(rng *rand.Rand, fleet []*member) []*proxy {
	drawn := slices.Clone(pick(rng, fleet).proxies)
	if rng.IntN(2) == 0 {
		return drawn
	}
	drawn = drawn[:1]
	for _, m := range fleet {
		for _, p := range m.proxies {
			if p != drawn[0] && rng.IntN(2) == 0 {
				drawn = append(drawn, p)
			}
		}
	}
	return drawn
}

func ownersOf(proxies []*proxy, fleet []*member) []*member {
	return slices.DeleteFunc(slices.Clone(fleet), func(m *member) bool {
		return !slices.ContainsFunc(m.proxies, func(p *proxy) bool { return slices.Contains(proxies, p) })
	})
}

// trapScripts catches the next script on each proxy.
func trapScripts(rng *rand.Rand, proxies []*proxy, kind redistest.Fault) error {
	isScript := redistest.Command("EVALSHA", "EVAL")
	traps := make([]*redistest.Trap, len(proxies))
	for i, p := range proxies {
		traps[i] = p.Once(isScript, kind)
	}
	linger(rng)
	err := errMissed
	for i, t := range traps {
		t.Release()
		if proxies[i].Disarm(t) {
			continue
		}
		err = nil
		if kind == redistest.Record {
			<-t.Sprung()
			_ = t.Replay() // the server may be down by now, or may have lost the script or the slot
		}
	}
	return err
}
