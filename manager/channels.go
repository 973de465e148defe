package manager

import (
	"context"
	"reflect"
	"slices"
)

// receiveFrom returns the case of a reflect.Select that receives from c.
func receiveFrom[T any](c <-chan T) reflect.SelectCase {
	return reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(c)}
}

// isClosed reports, without waiting, whether c is closed. Nothing may ever be sent on c.
// A nil channel is not closed.
func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// anyOf returns a channel that is closed as soon as any of signals is. If ended is closed first,
// anyOf's goroutines stop, and the channel stays open for good.
func anyOf(signals []<-chan struct{}, ended <-chan struct{}) <-chan struct{} {
	// A context serves here as a channel that several goroutines may close.
	result := newCancellable(context.Background())
	if slices.ContainsFunc(signals, isClosed) {
		result.cancel(nil)
		return result.Done()
	}
	// reflect.Select takes only so many cases, so each goroutine waits for some of the signals.
	for some := range slices.Chunk(signals, maxLockAllNames) {
		stops := []<-chan struct{}{ended, result.Done()}
		var cases []reflect.SelectCase
		for _, c := range slices.Concat(stops, some) {
			cases = append(cases, receiveFrom(c))
		}
		go func() {
			chosen, _, _ := reflect.Select(cases)
			signalled := chosen >= len(stops)
			if signalled {
				result.cancel(nil)
			}
		}()
	}
	return result.Done()
}
