package quorum

import (
	"context"
	"slices"
	"time"
)

// A question is asked of the server that has an index in Store.servers.
type question[T any] func(ctx context.Context, index int) (T, error)

// A surveyAnswer is what came of a question for one server.
type surveyAnswer[T any] struct {
	index int
	value T
	err   error
}

// survey puts a question to the servers that have the given indexes, all at once. It waits for all
// that are not stalled, and fails unless a majority replies.
//
// heard has the indexes of the servers that replied, in ascending order. answers[i] is the reply
// of the server heard[i].
func survey[T any](ctx context.Context, s *Store, indexes []int, ask question[T]) (answers []T, heard []int, err error) {
	began := time.Now()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	inbox := askEach(ctx, s, indexes, ask, began)

	silent := slices.Clone(indexes)
	var failures []failure
	for len(silent) > 0 && ctx.Err() == nil {
		majorityPossible := len(answers)+len(silent) >= s.majority()
		if !majorityPossible {
			break
		}
		// Until a majority has replied, stalled is nil and so never fires.
		var stalled <-chan time.Time
		if len(answers) >= s.majority() && len(inbox) == 0 {
			timeLeft := s.surveyTimeLeft(ctx, silent, began)
			if timeLeft <= 0 {
				break
			}
			stalled = time.After(timeLeft)
		}
		select {
		case a := <-inbox:
			silent = slices.DeleteFunc(silent, func(i int) bool { return i == a.index })
			if a.err == nil {
				at, _ := slices.BinarySearch(heard, a.index)
				answers = slices.Insert(answers, at, a.value)
				heard = slices.Insert(heard, at, a.index)
			} else {
				failures = append(failures, failure{s.members[a.index].Name, a.err})
			}
		case <-stalled:
			// The time left is worked out again, since a server may have replied to another call.
		case <-ctx.Done():
		}
	}
	if len(answers) < s.majority() {
		return nil, nil, s.shortfall(failures)
	}
	return answers, heard, nil
}

// askEach starts a goroutine that asks each of the servers, and returns the channel of their
// answers. That has room for all, so a goroutine that is too late for the survey still ends.
func askEach[T any](ctx context.Context, s *Store, indexes []int, ask question[T], began time.Time) <-chan surveyAnswer[T] {
	inbox := make(chan surveyAnswer[T], len(indexes))
	for _, i := range indexes {
		m := s.members[i]
		s.locked(m.begin)
		go func() {
			value, err := ask(ctx, i)
			s.locked(func() {
				m.end()
				// An error does not count against the server. It may only mean that the survey is over.
				if err == nil {
					m.heard(began, time.Now(), nil)
				}
			})
			inbox <- surveyAnswer[T]{i, value, err}
		}()
	}
	return inbox
}

// surveyTimeLeft returns how much longer a survey should wait for its silent servers, now that a
// majority has replied without them.
func (s *Store) surveyTimeLeft(ctx context.Context, silent []int, began time.Time) (timeLeft time.Duration) {
	for _, i := range silent {
		s.locked(func() {
			untilStalled := s.members[i].miss(time.Now())
			timeLeft = max(timeLeft, untilStalled)
		})
	}
	if deadline, ok := ctx.Deadline(); ok {
		// The caller may need more surveys. So however slow the silent servers usually are, they
		// get only a quarter of its time.
		allowed := deadline.Sub(began) / 4
		timeLeft = min(timeLeft, allowed-time.Since(began))
	}
	return timeLeft
}
