package manager

import (
	"context"
	"reflect"
	"slices"
)

func receiveFrom[T any](c <-chan T) reflect.SelectCase {
	return reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(c)}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// anyOf returns a channel that is closed when any of signals is, unless ended is first.
func anyOf(signals []<-chan struct{}, ended <-chan struct{}) <-chan struct{} {
	result := newCancellable(context.Background())
	if slices.ContainsFunc(signals, isClosed) {
		result.cancel(nil)
		return result.Done()
	}
	for some := range slices.Chunk(signals, maxLockAllNames) { // reflect.Select has a limit
		stops := []<-chan struct{}{ended, result.Done()}
		var cases []reflect.SelectCase
		for _, c := range slices.Concat(stops, some) {
			cases = append(cases, receiveFrom(c))
		}
		go func() {
			if chosen, _, _ := reflect.Select(cases); chosen >= len(stops) {
				result.cancel(nil)
			}
		}()
	}
	return result.Done()
}
