package sender

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/rig/leakcheck"
	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/internal/store/wire"
	"github.com/actorlock/actorlock/scripts"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

const timeLimit = 15 * time.Second

func alone(addr string) rueidis.ClientOption {
	return rueidis.ClientOption{InitAddress: []string{addr}, ForceSingleClient: true}
}

// open returns a sender that is connected, and whose script is loaded.
func open(t *testing.T, opt rueidis.ClientOption, cfg link.Config) *Sender {
	t.Helper()
	if cfg.Process = scripts.OwnerPrefix + "test"; cfg.Timeout == 0 {
		cfg.Timeout = time.Minute
	}
	cfg.KeepAlive = time.Minute
	l := link.Open(opt, cfg)
	t.Cleanup(l.Close)
	s := New(l)
	require.Equal(t, store.Done, submit(s, acquire("ok:warm"), store.Arriving).outcome(t))
	require.Equal(t, store.Done, submit(s, release("ok:warm"), store.Passing).outcome(t))
	return s
}

var hour = store.Stake{TTL: time.Hour}

func acquire(key string) *store.Request {
	return &store.Request{Op: store.Acquire, Key: key, Serial: 1, Want: store.Want{Stake: hour}}
}

func renew(key string) *store.Request {
	return &store.Request{Op: store.Renew, Key: key, Serial: 1, Since: 1, Keep: hour}
}

func release(key string) *store.Request {
	return &store.Request{Op: store.Release, Key: key, Serial: 1, Since: 1}
}

// each returns a request for each of n keys that start with prefix.
func each(op func(string) *store.Request, prefix string, n int) (reqs []*store.Request) {
	for i := range n {
		reqs = append(reqs, op(prefix+strconv.Itoa(i)))
	}
	return reqs
}

// An answer is a submitted request, and what came of it.
type answer struct {
	store.Pending
	done  chan struct{}
	reply store.Reply
	err   error
}

func (a *answer) Receive(reply store.Reply, err error) {
	a.reply, a.err = reply, err
	close(a.done)
}

func (a *answer) wait(t *testing.T) error {
	t.Helper()
	select {
	case <-a.done:
	case <-time.After(timeLimit):
		require.FailNow(t, "no answer came")
	}
	return a.err
}

func (a *answer) outcome(t *testing.T) store.Outcome {
	t.Helper()
	require.NoError(t, a.wait(t))
	return a.reply.Outcome
}

func submit(s *Sender, req *store.Request, class store.Class) *answer {
	a := &answer{done: make(chan struct{})}
	a.Pending = s.Submit(req, class, a)
	return a
}

// together sends reqs in one flight.
func together(t *testing.T, s *Sender, reqs ...*store.Request) (answers []*answer) {
	t.Helper()
	f := flight{sender: s, confirm: s.replicas > 0}
	for _, req := range reqs {
		a := &answer{done: make(chan struct{})}
		answers, f.entries = append(answers, a), append(f.entries, &entry{req: req, to: a})
	}
	_ = f.fly(s.link.Connect(s.timeoutContext())) // the answers have the same error
	return answers
}

func requireDone(t *testing.T, answers []*answer) {
	t.Helper()
	for _, a := range answers {
		require.Equal(t, store.Done, a.outcome(t))
	}
}

// launch submits a request, and returns once it has a flight.
func launch(t *testing.T, s *Sender, req *store.Request, class store.Class) *answer {
	t.Helper()
	a := submit(s, req, class)
	require.Eventually(t, func() bool { return a.Holdup() == nil }, timeLimit, time.Millisecond)
	return a
}

// jam takes all flights but the holders' own. The server must not be answering.
func jam(t *testing.T, s *Sender, prefix string) {
	t.Helper()
	flights := maxFlights
	if s.replicas > 0 {
		flights /= 2
	}
	for _, req := range each(acquire, prefix, flights-1) {
		launch(t, s, req, store.Checking)
	}
}

func scriptCalls(t *testing.T, server *redistest.Server) int {
	t.Helper()
	n, err := server.Calls("evalsha", "eval")
	require.NoError(t, err)
	return n
}

func TestAHolderPassesWhatWaitsAndTheRestLeavesInFewCalls(t *testing.T) {
	server := redistest.NewServer(t)
	s := open(t, alone(server.Addr()), link.Config{})
	before := scriptCalls(t, server)
	server.Freeze()
	jam(t, s, "jam")
	var rechecks, arrivals []*answer
	for i := range flightSize {
		rechecks = append(rechecks, submit(s, acquire("recheck"+strconv.Itoa(i)), store.Checking))
		arrivals = append(arrivals, submit(s, acquire("arrival"+strconv.Itoa(i)), store.Arriving))
	}
	require.Equal(t, 2*flightSize, s.Backlog().Unsent)
	require.ErrorContains(t, arrivals[0].Holdup(), "overload")
	require.True(t, errs.Unsent(arrivals[0].Holdup()))

	leaving := time.Now()
	holder := launch(t, s, acquire("holder"), store.Holding) // on the flight that is kept for it
	require.Equal(t, flightSize+1, s.Backlog().Unsent, "others ride with it")
	server.Thaw()
	requireDone(t, append(append(rechecks, arrivals...), holder))
	require.True(t, arrivals[0].reply.Sent.After(leaving), "validity counts from the write")
	require.Equal(t, maxFlights-1+2*flightSize/link.CallSize+1, scriptCalls(t, server)-before)
	require.Zero(t, s.Backlog().Unsent)
	require.Positive(t, s.Backlog().Waited)
}

func TestRecall(t *testing.T) {
	server := redistest.NewServer(t)
	s := open(t, alone(server.Addr()), link.Config{})
	server.Freeze()
	jam(t, s, "jam")
	var answers []*answer
	for _, req := range each(acquire, "", 5) {
		answers = append(answers, submit(s, req, store.Arriving))
	}
	for _, i := range []int{2, 0, 4} {
		require.True(t, answers[i].Recall())
	}
	holder := launch(t, s, acquire("holder"), store.Holding)
	require.False(t, holder.Recall())
	server.Thaw()
	requireDone(t, []*answer{answers[1], answers[3], holder})
	keys, err := server.Do("KEYS", "?").AsStrSlice()
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"1", "3"}, keys)
}

func TestTimeoutCountsFromTheWrite(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	t.Parallel()
	proxy := redistest.NewProxy(t, redistest.NewServer(t).Addr())
	s := open(t, alone(proxy.Addr()), link.Config{Timeout: 2 * time.Second})
	proxy.SetDelay(250 * time.Millisecond)
	var answers []*answer
	for _, req := range each(renew, "", 5*maxFlights*flightSize) { // five round trips
		answers = append(answers, submit(s, req, store.Holding))
	}
	for _, a := range answers {
		require.Equal(t, store.Lost, a.outcome(t))
	}
}

func TestHoldupNamesAFailingServer(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	s := open(t, alone(server.Addr()), link.Config{Timeout: time.Second})
	server.Freeze()
	first := launch(t, s, acquire("first"), store.Arriving)
	var last *answer
	for _, req := range each(acquire, "", 50*flightSize) {
		last = submit(s, req, store.Arriving)
	}
	require.False(t, errs.Unsent(first.wait(t)))
	require.Eventually(t, func() bool { return strings.Contains(last.Holdup().Error(), "no reply") }, timeLimit, time.Millisecond)
	server.Kill()
}

func TestOneBadNameFailsAlone(t *testing.T) {
	server := redistest.NewServer(t)
	require.NoError(t, server.Do("ACL", "SETUSER", "app", "on", "nopass", "~ok:*", "&*", "+@all").Error())
	require.NoError(t, server.Do("RPUSH", "ok:data", "x").Error())
	opt := alone(server.Addr())
	opt.Username, opt.Password = "app", "any"
	s := open(t, opt, link.Config{})

	before := scriptCalls(t, server)
	answers := together(t, s, acquire("ok:1"), acquire("ok:data"), acquire("ok:2"))
	require.ErrorIs(t, answers[1].wait(t), errs.ErrInvalid)
	requireDone(t, []*answer{answers[0], answers[2]})
	require.Equal(t, 1, scriptCalls(t, server)-before)

	answers = together(t, s, renew("ok:1"), acquire("denied"), release("ok:2"))
	require.ErrorContains(t, answers[1].wait(t), "NOPERM")
	require.True(t, errs.Lasting(answers[1].err) && errs.Unsent(answers[1].err))
	requireDone(t, []*answer{answers[0], answers[2]})
}

func TestALostReplyLosesNothing(t *testing.T) {
	t.Parallel()
	proxy := redistest.NewProxy(t, redistest.NewServer(t).Addr())
	s := open(t, alone(proxy.Addr()), link.Config{})
	for _, op := range []func(string) *store.Request{acquire, renew, release} {
		trap := proxy.Once(redistest.Command("EVALSHA"), redistest.DropReply)
		for _, a := range together(t, s, each(op, "", 3)...) {
			if err := a.wait(t); err != nil {
				require.False(t, errs.Unsent(err) || errs.Lasting(err), "it ran")
			} else {
				require.Equal(t, store.Done, a.reply.Outcome)
			}
		}
		require.False(t, proxy.Disarm(trap))
	}
}

func TestScriptFlush(t *testing.T) {
	server := redistest.NewServer(t)
	s := open(t, alone(server.Addr()), link.Config{})
	for _, op := range []func(string) *store.Request{acquire, renew, release} {
		require.NoError(t, server.Do("SCRIPT", "FLUSH").Error())
		requireDone(t, together(t, s, each(op, "", 3*link.CallSize)...))
	}
}

func TestAFrontThatAnswersCrossSlot(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	t.Parallel()
	server := redistest.Must(t, redistest.StartOneNodeCluster)
	s := open(t, alone(server.Addr()), link.Config{})
	var reqs []*store.Request
	for i := range 10 {
		reqs = append(reqs, acquire("{a}"+strconv.Itoa(i)), acquire("{b}"+strconv.Itoa(i)))
	}
	requireDone(t, together(t, s, reqs...))

	for i, req := range reqs {
		reqs[i] = release(req.Key)
	}
	before := scriptCalls(t, server)
	requireDone(t, together(t, s, reqs...))
	require.Equal(t, 2, scriptCalls(t, server)-before, "one for each slot")

	strayBrace := acquire("a{b")
	strayBrace.Want.Tokens = 1
	require.Equal(t, wire.ErrCounterSlot, together(t, s, strayBrace)[0].wait(t))
}

func TestReplicas(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	t.Parallel()
	primary := redistest.NewServer(t)
	replica := redistest.Must(t, func() (*redistest.Server, error) { return redistest.StartReplica(primary.Addr()) })
	s := open(t, alone(primary.Addr()), link.Config{Replicas: 1, Timeout: 4 * time.Second})
	before, err := primary.Calls("wait")
	require.NoError(t, err)
	requireDone(t, together(t, s, each(acquire, "", 2*link.CallSize)...))
	after, err := primary.Calls("wait")
	require.NoError(t, err)
	require.Equal(t, 1, after-before)

	replica.Freeze()
	require.NoError(t, primary.Do("SET", "taken", "x", "EX", "3600").Error())
	answers := together(t, s, acquire("new"), renew("0"), acquire("taken"), renew("gone"))
	for _, a := range answers[:2] {
		require.ErrorContains(t, a.wait(t), "0 of 1 replicas")
		require.False(t, errs.Unsent(a.err))
	}
	require.NotEqual(t, store.Done, answers[2].outcome(t))
	require.Equal(t, store.Lost, answers[3].outcome(t))

	jam(t, s, "jam")
	stuck := launch(t, s, renew("1"), store.Holding)
	require.Equal(t, store.Done, submit(s, release("2"), store.Passing).outcome(t))
	replica.Thaw()
	require.Equal(t, store.Done, stuck.outcome(t), "the release did not wait for the WAIT to run out")
}

func TestIdleWorkersEnd(t *testing.T) {
	s := open(t, alone(redistest.NewServer(t).Addr()), link.Config{})
	require.Eventually(t, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.routes) == 0
	}, timeLimit, 10*time.Millisecond)
	require.Equal(t, store.Done, submit(s, acquire("later"), store.Arriving).outcome(t))
}
