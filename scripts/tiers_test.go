package scripts_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/internal/store/wire"
	"github.com/actorlock/actorlock/scripts"
)

var seeds = flag.Int("seeds", 30, "how many seeds TestTheTiersDoWhatTheOperationsWould runs")

// fullBatch is the most names that the sender puts in one call.
const fullBatch = 128

// plain.lua and busy.lua repeat parts of the operations, and must not drift from them.
// One stage gets each batch whole, through all tiers. The other gets its requests one
// by one, through the operations alone.
//
// To run one seed again: go test ./scripts -run 'TestTheTiers/seed=17$' -seeds 18
func TestTheTiersDoWhatTheOperationsWould(t *testing.T) {
	t.Parallel()
	twins := newTwins(t)
	canShard := twins.tiered.canShard()
	twins.tiered.listen("PSUBSCRIBE", "redisson*{observed*")
	for _, name := range namesOf(fullBatch) {
		switch name[0] {
		case 'h':
			twins.tiered.listen("SUBSCRIBE", scripts.RedissonChannel(name))
		case 's':
			if canShard {
				twins.tiered.listen("SSUBSCRIBE", scripts.RedissonChannel(name))
			}
		}
	}

	count := *seeds
	if testing.Short() {
		count = 5 // which has a full batch
	}
	for seed := range count {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			twins.reset(t)
			twins.each(func(s *stage) { s.sharded = canShard && seed%3 == 2 })
			newHistory(twins, seed).run()
		})
	}
}

// Each request of a section must be looked at, and what is found there must affect no other.
func TestOneBusyNameInABatch(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	for _, size := range []int{1, 2, 3, fullBatch} {
		names := make([]string, size)
		for i := range names {
			names[i] = fmt.Sprint(job, i)
		}
		for _, busy := range slices.Compact([]int{0, size / 2, size - 1}) {
			t.Run(fmt.Sprintf("name %d of %d is held", busy+1, size), func(t *testing.T) {
				s.reset(t)
				s.batch("a", forAll(names[busy:busy+1], take(2))...)
				requireAllDoneBut(t, busy, store.Refused, s.batch("b", forAll(names, take(2))...))
				requireAllDoneBut(t, busy, store.Lost, s.batch("b", forAll(names, release(2))...))
			})
			t.Run(fmt.Sprintf("name %d of %d has a waiter", busy+1, size), func(t *testing.T) {
				s.reset(t)
				s.batch("a", forAll(names, take(2))...)
				s.batch("b", forAll(names[busy:busy+1], waiting(take(2)))...)
				requireAllDoneBut(t, busy, store.Done, s.batch("a", forAll(names, release(2))...))
				require.Contains(t, s.last.messages, "PUBLISH "+scripts.WakeChannel(names[busy], "actorlock/b")+" 0")
				requireAllDoneBut(t, busy, store.Refused, s.batch("c", forAll(names, take(2))...))
			})
		}
	}
}

func requireAllDoneBut(t *testing.T, exception int, outcome store.Outcome, answers []answer) {
	t.Helper()
	for i, got := range answers {
		want := store.Done
		if i == exception {
			want = outcome
		}
		require.Equal(t, want, got.Outcome, "request %d", i)
	}
}

func TestRechecksOfManyNamesAreOneSectionAndKeepTheirOwnPositions(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	requests := forAll(namesOf(fullBatch), heir(take(4)))
	s.batch("a", forAll(namesOf(fullBatch), take(2))...)
	var rechecks []*store.Request
	for i := range requests {
		requests[i].Place.Position = opening.UnixMicro() - int64(i)
		rechecks = append(rechecks, &requests[i])
	}
	for i, got := range s.batch("b", requests...) {
		require.Equal(t, requests[i].Place.Position, got.Position)
	}
	require.Equal(t, 2, s.last.tier)

	var call link.Call
	wire.Codec{Process: "actorlock/b"}.Encode(&call, rechecks)
	require.Len(t, call.Args, 3+fullBatch, "its kind, its count and its terms, and then the owners")
}

// The short tiers are there for speed, so the operations must not quietly take over their work.
func TestTheUsualRequestsStayInTheShortTiers(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	for _, size := range []int{1, fullBatch} {
		s.reset(t)
		send := func(tier int, outcome store.Outcome, process string, request store.Request) store.Reply {
			t.Helper()
			answers := s.batch(process, forAll(namesOf(size), request)...)
			require.Equal(t, outcome, answers[size-1].Outcome)
			require.Equal(t, tier, s.last.tier)
			return answers[0].Reply
		}
		send(1, store.Done, "a", heir(take(2)))
		send(1, store.Done, "a", release(2))

		send(1, store.Done, "a", take(4))
		send(2, store.Refused, "b", heir(take(2)))
		s.pass(time.Millisecond)
		refusal := send(2, store.Refused, "c", waiting(take(2)))
		send(2, store.Done, "a", release(4)) // which hands the key to b
		send(2, store.Done, "b", release(2))
		send(2, store.Done, "c", from(refusal, take(4)))
		send(3, store.Done, "c", renew(4, 4, lease))
	}
}

func forAll(names []string, request store.Request) (requests []store.Request) {
	for _, name := range names {
		request.Key = name
		requests = append(requests, request)
	}
	return requests
}

// twins are two stages that must stay alike.
type twins struct {
	tiered *stage // has all tiers, and gets whole batches
	alone  *stage // has only the operations, and gets single requests
}

func newTwins(t *testing.T) twins {
	server := redistest.NewServer(t)
	w := twins{tiered: stageOn(t, server, 0), alone: stageOn(t, server, 1)}
	w.alone.locks = operationsAlone
	return w
}

func (w twins) each(do func(*stage)) {
	do(w.tiered)
	do(w.alone)
}

func (w twins) reset(t *testing.T) { w.each(func(s *stage) { s.reset(t) }) }

// batch sends requests to both stages, and fails unless replies, messages and keys are the same.
func (w twins) batch(process string, requests []store.Request) []answer {
	t := w.tiered.t
	t.Helper()
	answers := w.tiered.batch(process, requests...)
	var messages []string
	for i, request := range requests {
		want := w.alone.batch(process, request)[0]
		require.Equal(t, want.String(), answers[i].String(), "%s sent %+v, as request %d of %d", process, request, i+1, len(requests))
		messages = append(messages, w.alone.last.messages...)
	}
	// Messages for different names may pass each other.
	slices.Sort(messages)
	require.Equal(t, messages, slices.Sorted(slices.Values(w.tiered.last.messages)), "%s sent %d requests, first %+v", process, len(requests), requests[0])
	require.Equal(t, w.alone.keys(), w.tiered.keys(), "%s sent %d requests, first %+v", process, len(requests), requests[0])
	return answers
}

func (a answer) String() string { return fmt.Sprintf("%+v %v", a.Reply, a.err) }

// namesOf returns names that differ as the scripts may care. Redisson listens for those that
// are "heard" or "sharded", and a pattern covers those that are "observed".
func namesOf(count int) []string {
	kinds := []string{"job", "job", "heard", "{tag}", "job", "observed", "job", "sharded"}
	names := make([]string, count)
	for i := range names {
		names[i] = kinds[i%len(kinds)] + strconv.Itoa(i)
	}
	return names
}

// A history is what a few processes, an operator and other clients do to some names.
type history struct {
	twins
	rand    *rand.Rand
	names   []string           // that are in use
	rounds  int                // how many steps it has
	serial  int64              // the latest that any process has used
	beliefs map[party]belief   // what each process knows from its replies
	sent    map[string][]batch // by process, to be run again late
}

type (
	party struct{ process, name string }
	batch []store.Request
)

// A belief is what a process thinks that it has. Others may have changed that since.
type belief struct {
	since    int64       // of its latest acquire that kept nothing
	serial   int64       // of its latest request
	stake    store.Stake // what it was last granted
	position int64       // that it was last given in the queue
}

var processes = []string{"a", "b", "c", "ab"} // one is the start of another

func newHistory(w twins, seed int) *history {
	h := &history{
		twins: w, rand: rand.New(rand.NewPCG(uint64(seed), 0)), serial: opening.UnixMicro(),
		beliefs: map[party]belief{}, sent: map[string][]batch{},
	}
	// Few names make deep stories, and many make long sections.
	size := []int{1, 2, 3, 8, fullBatch, 1, 2, 3, 8, 24}[seed%10]
	h.names = namesOf(fullBatch)
	h.rand.Shuffle(fullBatch, func(i, j int) { h.names[i], h.names[j] = h.names[j], h.names[i] })
	h.names = h.names[:size]
	h.rounds = 12 + 200/(size+1)
	return h
}

func (h *history) oneIn(n int) bool { return h.rand.IntN(n) == 0 }

func pick[T any](h *history, choices ...T) T { return choices[h.rand.IntN(len(choices))] }

func (h *history) run() {
	for range h.rounds {
		process := pick(h, processes...)
		switch n := h.rand.IntN(20); {
		case n < 11:
			h.send(process, h.uniformBatch(process))
		case n < 16:
			h.send(process, h.mixedBatch(process))
		case n < 17 && len(h.sent[process]) > 0:
			h.batch(process, pick(h, h.sent[process]...))
		case n < 19:
			h.interfere(pick(h, h.names...))
		default:
			h.moveClock(pick(h, patience/2, patience, lease, -2*time.Second, -time.Minute))
		}
		h.moveClock(pick(h, 0, 7*time.Microsecond, 1300*time.Microsecond, 40*time.Millisecond))
	}
}

func (h *history) moveClock(d time.Duration) { h.each(func(s *stage) { s.pass(d) }) }

// someNames returns all of the names or some, in any order.
func (h *history) someNames() []string {
	names := slices.Clone(h.names)
	h.rand.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names[:pick(h, len(names), len(names), 1+h.rand.IntN(len(names)), 1)]
}

// uniformBatch makes the same kind of request for each name, as a process under load does.
func (h *history) uniformBatch(process string) (requests batch) {
	kind := h.usualKind()
	for _, name := range h.someNames() {
		requests = append(requests, h.request(party{process, name}, kind))
	}
	return requests
}

// mixedBatch has short sections of any kind.
func (h *history) mixedBatch(process string) (requests batch) {
	kind := h.rareKind()
	for _, name := range h.someNames() {
		if h.oneIn(2) {
			kind = pick(h, h.usualKind, h.rareKind)()
		}
		requests = append(requests, h.request(party{process, name}, kind))
	}
	return requests
}

// A kind makes a request from what its process believes, and a serial that is new.
type kind func(b belief, serial int64) store.Request

func (h *history) request(p party, of kind) store.Request {
	h.serial += 2
	b, known := h.beliefs[p]
	if !known {
		b = belief{since: h.serial, serial: h.serial}
	}
	request := of(b, h.serial)
	request.Key = p.name
	request.HeadStart = 5 * time.Millisecond
	return request
}

// usualKind returns a kind that the short tiers serve, or must know to leave alone.
func (h *history) usualKind() kind {
	if h.rand.IntN(5) < 2 {
		return func(b belief, _ int64) store.Request { return release(b.serial) }
	}
	request := take(0)
	request.Want.TTL = pick(h, lease, lease, time.Second)
	request.Note = pick(h, "", "", "", "why")
	if !h.oneIn(6) {
		request.Place = store.Place{Patience: pick(h, patience, patience, 3*patience), Heir: h.oneIn(2)}
	}
	restates := request.Place.Patience > 0 && !h.oneIn(4)
	return func(b belief, serial int64) store.Request {
		request.Serial = serial
		if restates {
			request.Place.Position = b.position
		}
		return request
	}
}

func (h *history) rareKind() kind {
	standIn := store.StandIn{Owner: "actorlock/a:X/transfer", TTL: lease}
	permits := h.rand.IntN(3)
	alert := h.oneIn(2)
	keeping := func(op store.Op, b belief, serial int64) store.Request {
		if !b.stake.Shared && alert {
			serial = b.serial // or it is a check-in
		}
		b.stake.TTL = lease
		return store.Request{Op: op, Since: b.since, Serial: serial, Keep: b.stake, Alert: alert && op == store.Renew}
	}
	return pick[kind](h,
		func(b belief, serial int64) store.Request { return keeping(store.Renew, b, serial) },
		func(b belief, serial int64) store.Request { return keeping(store.Renew, b, b.serial) },
		func(b belief, serial int64) store.Request { return keeping(store.Restore, b, serial) },
		func(b belief, serial int64) store.Request { return yield(b.since, serial) },
		func(_ belief, serial int64) store.Request { return release(serial) },
		func(b belief, _ int64) store.Request { return waiting(release(b.serial)) },
		func(b belief, _ int64) store.Request { return store.Request{Op: store.Check, Serial: b.serial} },
		func(b belief, serial int64) store.Request {
			return store.Request{Op: store.Fence, Serial: b.serial, Token: serial}
		},
		func(b belief, _ int64) store.Request {
			return store.Request{Op: store.Transfer, Since: b.since, Serial: b.serial, StandIn: standIn}
		},
		func(_ belief, serial int64) store.Request {
			request := take(serial)
			request.Want.Resume = true
			request.StandIn = standIn
			return request
		},
		func(b belief, serial int64) store.Request {
			return from(store.Reply{Position: b.position}, share(serial, permits, 2*permits))
		},
		func(b belief, serial int64) store.Request {
			request := from(store.Reply{Position: b.position}, take(serial))
			request.Want.Tokens = 4096
			return request
		},
		func(_ belief, serial int64) store.Request {
			request := waiting(take(serial))
			request.Deaf = true
			return request
		},
	)
}

// send runs a batch, and has its process learn from the replies.
func (h *history) send(process string, requests batch) {
	h.sent[process] = append(h.sent[process], requests)
	for i, got := range h.batch(process, requests) {
		request := requests[i]
		p := party{process, request.Key}
		b := h.beliefs[p]
		b.since = cmp.Or(b.since, request.Serial)
		b.serial = request.Serial
		if request.Op == store.Acquire {
			b.since = request.Serial
			b.stake = request.Want.Stake
			b.position = got.Position
		}
		h.beliefs[p] = b
	}
}

// interfere does to a name what an operator, another library or the application might.
func (h *history) interfere(name string) {
	status := h.alone.status(name, wire.Reading{}) // data has no owner
	free := h.alone.ttl(name) == absent
	write := func(ttl time.Duration, command ...string) {
		h.each(func(s *stage) {
			s.command(command...)
			if ttl > 0 {
				s.expire(name, ttl)
			}
		})
	}
	switch n := h.rand.IntN(4); {
	case free && n == 0:
		write(pick(h, time.Second, lease), "HSET", name, redissonOwner, "1")
	case free && n == 1:
		write(pick(h, time.Second, 0), "SET", name, "redsync")
	case free && n == 2:
		write(pick(h, time.Second, 0), "HSET", name, "balance", "100")
	case n < 2 && status.Owner != "":
		h.each(func(s *stage) {
			_, err := s.remove(name, status.Owner, false)
			require.NoError(s.t, err)
		})
	case n == 2 && strings.HasPrefix(status.Owner, scripts.OwnerPrefix):
		write(0, "HSET", name, "balance", "100")
	default:
		write(0, "DEL", pick(h, name, name, scripts.QueueKey(name)))
	}
}
