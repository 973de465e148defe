package quorum

import (
	"context"
	"slices"
	"time"
)

// survey puts a question to the servers at some positions. It returns the answers of all that
// are not stalled, and their positions, in order. It fails without a majority.
func survey[T any](ctx context.Context, s *Store, positions []int, ask func(ctx context.Context, position int) (T, error)) (answers []T, heard []int, err error) {
	began := time.Now()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		position int
		value    T
		err      error
	}
	inbox := make(chan answer, len(positions)) // so that a late one is simply left
	for _, i := range positions {
		m := s.members[i]
		s.locked(m.begin)
		go func() {
			value, err := ask(ctx, i)
			s.locked(func() {
				if m.end(); err == nil { // an error may be only that the survey has left
					m.heard(began, time.Now(), nil)
				}
			})
			inbox <- answer{i, value, err}
		}()
	}

	silent := slices.Clone(positions)
	var failures []failure
	for len(silent) > 0 && len(answers)+len(silent) >= s.majority() && ctx.Err() == nil {
		var stalled <-chan time.Time
		if len(answers) >= s.majority() && len(inbox) == 0 {
			var patience time.Duration
			for _, i := range silent {
				s.locked(func() { patience = max(patience, s.members[i].miss(time.Now())) })
			}
			if deadline, ok := ctx.Deadline(); ok {
				// However slow the rest have been, the caller needs time for more surveys.
				patience = min(patience, deadline.Sub(began)/4-time.Since(began))
			}
			if patience <= 0 {
				break
			}
			stalled = time.After(patience)
		}
		select {
		case a := <-inbox:
			silent = slices.DeleteFunc(silent, func(i int) bool { return i == a.position })
			if a.err == nil {
				at, _ := slices.BinarySearch(heard, a.position)
				answers, heard = slices.Insert(answers, at, a.value), slices.Insert(heard, at, a.position)
			} else {
				failures = append(failures, failure{s.members[a.position].Name, a.err})
			}
		case <-stalled:
		case <-ctx.Done():
		}
	}
	if len(answers) < s.majority() {
		return nil, nil, s.shortfall(failures)
	}
	return answers, heard, nil
}
