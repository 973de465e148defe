package telemetry

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"

	"github.com/actorlock/actorlock/internal/errs"
)

// An Outcome is how a wait ended.
type Outcome uint8

// The outcomes of a wait.
const (
	Acquired    Outcome = iota
	NotAcquired         // the lock stayed taken
	Unavailable         // Redis did not serve
	Canceled            // the caller's context was cancelled, or had ended before the wait
	Rejected            // any other error, such as ErrClosed or ErrQueueFull

	numOutcomes
)

// outcomeNames has the values of the attribute actorlock.outcome.
var outcomeNames = [numOutcomes]string{
	Acquired:    "acquired",
	NotAcquired: "not_acquired",
	Unavailable: "unavailable",
	Canceled:    "canceled",
	Rejected:    "refused",
}

// OutcomeOf returns the outcome of a wait that ended with err.
//
// An error may match several cases, so their order matters: a wait that reaches its
// context's deadline counts by what it was waiting for, and not as Canceled.
func OutcomeOf(err error) Outcome {
	switch {
	case err == nil:
		return Acquired
	case errors.Is(err, context.Canceled):
		return Canceled
	case errors.Is(err, errs.ErrNotAcquired):
		return NotAcquired
	case errors.Is(err, errs.ErrUnavailable):
		return Unavailable
	case errors.Is(err, context.DeadlineExceeded):
		return Canceled
	}
	return Rejected
}

func (o Outcome) attribute() attribute.KeyValue {
	return attribute.String("actorlock.outcome", outcomeNames[o])
}
