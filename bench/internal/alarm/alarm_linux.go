package alarm

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// An Alarm sleeps on a timer of the kernel's, for one goroutine at a time.
type Alarm struct {
	*os.File
	fd int
}

// New returns an alarm, which must be closed.
func New() (*Alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return &Alarm{os.NewFile(uintptr(fd), "timerfd"), fd}, nil
}

// SleepUntil returns at once if t has passed.
func (a *Alarm) SleepUntil(t time.Time) {
	left := time.Until(t)
	if left <= 0 {
		return
	}
	// Neither call can fail on an open timer and a time that is ahead.
	_ = unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(left))}, nil)
	var expirations [8]byte
	_, _ = a.Read(expirations[:])
}
