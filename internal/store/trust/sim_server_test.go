package trust_test

import (
	"fmt"
	"time"
)

// names is how many locks there are. In a Cluster each has a range of slots to itself.
const names = 3

// replicaTimeout is the silence after which a primary stops listing a replica.
const replicaTimeout = time.Minute

// A key is a lock, as a server has it.
type key struct {
	owner   *hold
	expires instant
}

// An era is a time in which one server has a name, and forgets nothing. A restart or a promotion begins one.
type era struct {
	began instant
}

// A server is a model of one Redis.
type server struct {
	*host
	run       string
	startedAt instant
	keys      [names]key
	eras      [names]*era // in which it has each name, or last had it

	follows   *server // nil if it is a primary
	ackedAt   instant // when that last heard from it
	demotedAt instant // when it last became a replica

	replacedAt instant // when another was promoted in its place; never, if none has been
	node       *node   // its part in a Cluster
}

func (s *sim) newServer(follows *server) *server {
	r := &server{host: s.newHost("r"), follows: follows, ackedAt: s.now, demotedAt: never, replacedAt: never}
	r.server = r
	s.servers = append(s.servers, r)
	s.boot(r)
	if s.now == 0 {
		r.startedAt = never
	}
	s.every(time.Second, func() {
		if r.follows != nil && s.talk(r.host, r.follows.host) {
			r.keys = r.follows.keys
			r.ackedAt = s.now
		}
	})
	return r
}

// boot begins a run, with whatever keys the server has kept.
func (s *sim) boot(r *server) {
	r.up = true
	r.run = fmt.Sprint(r.name, "/", r.life)
	r.startedAt = s.now
	s.beginEra(r)
}

func (s *sim) beginEra(r *server) {
	begun := &era{s.now}
	for name := range r.eras {
		r.eras[name] = begun
	}
}

func (s *sim) restart(r *server, withData bool) {
	if r.up || r.gone {
		return
	}
	s.logf(r.name, "starts at %s, with its data %v", r.addr, withData)
	if !withData {
		r.keys = [names]key{}
	}
	s.boot(r)
}

func (s *sim) promote(heir, old *server) {
	s.logf(heir.name, "is promoted in place of %s", old.name)
	old.replacedAt = s.now
	heir.replacedAt = never
	heir.follows = nil
	s.beginEra(heir)
}

func (s *sim) follow(r, primary *server) {
	if r.follows == primary {
		return
	}
	s.logf(r.name, "follows %s", primary.name)
	if r.follows == nil {
		r.demotedAt = s.now
	}
	r.follows = primary
	r.ackedAt = never
}

func (s *sim) replicasOf(primary *server) []*server {
	return those(s.servers, func(r *server) bool { return r.follows == primary })
}

// lags returns what INFO says of a primary's replicas. It counts in whole seconds, and drops one that has hung up.
func (s *sim) lags(primary *server) (lags []time.Duration) {
	for _, r := range s.replicasOf(primary) {
		hungUp := !r.up && !s.mute(primary.host, r.host)
		if !hungUp && r.ackedAt >= primary.startedAt && s.now-r.ackedAt < replicaTimeout {
			lags = append(lags, s.now.Truncate(time.Second)-r.ackedAt.Truncate(time.Second))
		}
	}
	return lags
}

// A script is what a process asks of a key.
type script string

const (
	acquire script = "acquire"
	renew   script = "renew" // which is also how a hold is checked
	release script = "release"
)

// execute runs a script for h, and reports whether it wrote.
func (s *sim) execute(r *server, what script, h *hold) bool {
	k := &r.keys[h.name]
	live := k.owner != nil && s.now < k.expires
	switch {
	case what == acquire && live && k.owner.process != h.process: // a process clears what it has left behind
		return false
	case what != acquire && (!live || k.owner != h):
		return false
	case what == release:
		*k = key{}
	default:
		*k = key{h, s.now + s.lease}
	}
	s.replicate(r, h.name)
	return true
}

func (s *sim) replicate(primary *server, name int) {
	written := primary.keys[name]
	s.after(s.lag, func() {
		for _, r := range s.servers {
			if r.follows == primary && s.talk(r.host, primary.host) {
				r.keys[name] = written
			}
		}
	})
}
