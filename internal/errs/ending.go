package errs

// An Ending says why a hold has ended. The zero Ending is that of a hold which has not.
// It is a byte and not an error, since every handoff allocates two and compares them.
type Ending uint8

// The endings.
const (
	Lost     Ending = iota + 1 // its lease ran out, or its key was removed
	Released                   // its caller ended it
)

// Err returns nil, ErrLost or ErrReleased.
func (e Ending) Err() error {
	switch e {
	case Lost:
		return ErrLost
	case Released:
		return ErrReleased
	}
	return nil
}
