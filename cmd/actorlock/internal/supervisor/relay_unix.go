//go:build unix

package supervisor

import (
	"encoding/binary"
	"encoding/gob"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
)

// A signal that actorlock gets must reach the job once: to many programs a second
// Ctrl-C means "do not clean up". Nothing in a signal says whether it was sent to
// actorlock alone, or to a whole group or service, the job included. But in that
// case the relay gets it too.
const (
	// echoWait is how long the relay waits for its own copy. systemd and timeout(1)
	// signal actorlock first, and then the rest.
	echoWait = 100 * time.Millisecond

	// echoLife is how long its own copy waits for actorlock's.
	echoLife = 2 * time.Second
)

// relay is the life of the relay, which is the command's parent.
func relay(t tree, own <-chan os.Signal, orders, reports, warnings *os.File) {
	runtime.LockOSThread() // the command dies with the thread that started it
	var o order
	decoder := gob.NewDecoder(orders)
	if decoder.Decode(&o) != nil {
		return
	}
	tell := func(r report) { _ = gob.NewEncoder(reports).Encode(r) } // it fails only if actorlock has gone
	if uptime() >= o.Deadline {
		tell(report{Status: exit.Lost, Failure: "the lock was lost before the command could start"})
		return
	}
	for len(own) > 0 {
		<-own // the job was not there to get it
	}
	interrupts := Catch(syscall.SIGINT)
	awaitOrphans := t.tether()
	command, err := startCommand(o.Command, o.Environment)
	if err != nil {
		tell(report{Status: exit.StartFailure(err).Status, Failure: err.Error()})
		return
	}

	c := &forwarder{tree: t, command: command, kept: map[syscall.Signal]*delivery{}}
	news := jobNews{
		own:          own,
		theirs:       receive(func(s *syscall.Signal) error { return decoder.Decode(s) }),
		warned:       receive(func(b *byte) error { return binary.Read(warnings, binary.BigEndian, b) }),
		commandEnded: make(chan syscall.WaitStatus),
		allEnded:     make(chan struct{}),
	}
	go func() {
		news.commandEnded <- reapUntil(command)
		awaitOrphans()
		close(news.allEnded)
	}()
	status, finished := passOn(c, news)
	if !finished {
		t.kill(nil)
		return
	}
	signal.Stop(interrupts) // which waits for one that is on its way
	r := report{Status: status.ExitStatus(), Interrupted: len(interrupts) > 0}
	if status.Signaled() {
		r.Status = exit.Signal + int(status.Signal())
	}
	tell(r)
}

// jobNews is all that the relay hears while the job runs.
type jobNews struct {
	own    <-chan os.Signal      // the signals that the relay gets
	theirs <-chan syscall.Signal // those that actorlock gets; closed when it hangs up
	warned <-chan byte           // yields if the keeper begins the grace; closed if the keeper has gone

	commandEnded chan syscall.WaitStatus // yields once
	allEnded     chan struct{}           // closed after that, once nothing is left of the job
}

// passOn gives the job the signals that actorlock has had, until the job ends or actorlock hangs up.
func passOn(c *forwarder, news jobNews) (status syscall.WaitStatus, finished bool) {
	echoUntil := map[os.Signal]time.Time{}
	due := make(chan syscall.Signal)
	for {
		select {
		case status = <-news.commandEnded:
			c.commandEnded(status)
		case <-news.allEnded:
			return status, true
		case s := <-news.own:
			echoUntil[s] = time.Now().Add(echoLife)
		case s, open := <-news.theirs:
			if !open {
				return 0, false
			}
			time.AfterFunc(echoWait, func() { due <- s })
		case s := <-due:
			left := time.Until(echoUntil[s])
			if left > 0 {
				echoUntil[s] = time.Now().Add(min(left, echoWait))
			}
			c.pass(s, left > 0)
		case _, open := <-news.warned:
			news.warned = nil
			if open {
				c.pass(syscall.SIGTERM, false)
			}
		case <-c.nextRound:
			c.round()
		}
	}
}
