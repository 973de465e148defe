package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

const (
	// segmentSize bounds porcupine's memory, which grows with the square of a history's length.
	segmentSize  = 200
	checkTimeout = 10 * time.Second
)

// A hold is what is known of one successful call to Lock or Resume. It was granted at some moment between
// asked and granted, and was then valid until validAt at least.
type hold struct {
	claim
	id             string
	client         int
	token          int64 // 0 without fencing
	asked, granted instant
	validAt        instant // 0 if it was never seen valid: its process was paused or killed
	knownSince     instant // when its process was first granted the name, and so surely knew its primary
}

// end returns the earliest that the hold can have ended.
func (h *hold) end() instant { return max(h.asked, h.validAt) }

// lastSeen returns the latest that the hold's process is known to have had it.
func (h *hold) lastSeen() instant { return max(h.granted, h.validAt) }

func (h *hold) String() string {
	valid := "never seen valid"
	if h.validAt != 0 {
		valid = fmt.Sprint("valid at ", h.validAt)
	}
	return fmt.Sprintf("hold %s (%v, token %d, asked %v, granted %v, %s)", h.id, h.claim, h.token, h.asked, h.granted, valid)
}

// inTurn compares holds by the order in which they claim to have had the lock.
func inTurn(a, b *hold) int {
	return cmp.Or(cmp.Compare(a.token, b.token), cmp.Compare(a.granted, b.granted))
}

// jumped reports whether second, which is later in turn, was granted before first had ended.
func jumped(first, second *hold) bool { return second.granted < first.end() }

// A step takes the lock, or gives it up. Unlock and the end of a lease are alike to the model:
// either may come at any time after the hold was last seen valid.
type step struct {
	*hold
	takes bool
}

type lockState struct {
	holder *hold
	token  int64
}

// fencedLock has one holder at a time, and each has a higher token than the one before.
var fencedLock = porcupine.Model{
	Init: func() any { return lockState{} },
	Step: func(state, input, _ any) (bool, any) {
		s, step := state.(lockState), input.(step)
		if !step.takes {
			return s.holder == step.hold, lockState{token: s.token}
		}
		rises := step.token > s.token || step.token == 0 && s.token == 0
		return s.holder == nil && rises, lockState{step.hold, step.token}
	},
}

// violations checks the exclusive holds of one name, and describes each segment that the model rejects.
func violations(holds []*hold) (found []string) {
	for _, segment := range segments(holds) {
		var history []porcupine.Operation
		for _, h := range segment {
			history = append(history,
				porcupine.Operation{Input: step{h, true}, Call: int64(h.asked), Return: int64(h.granted)},
				porcupine.Operation{Input: step{h, false}, Call: int64(h.end()), Return: int64(h.lastSeen())})
		}
		switch porcupine.CheckOperationsTimeout(fencedLock, history, checkTimeout) {
		case porcupine.Illegal:
			found = append(found, "not linearizable: "+explain(segment))
		case porcupine.Unknown:
			found = append(found, "the checker timed out: "+explain(segment))
		case porcupine.Ok:
		}
	}
	return found
}

// segments cuts a history into pieces that are all legal only if the whole is. Neighbours share a
// hold that was seen valid. That pins it in time, so that nothing before it can cross what follows.
func segments(holds []*hold) (all [][]*hold) {
	holds = slices.SortedFunc(slices.Values(holds), inTurn)
	start := 0
	for i, h := range holds {
		if i-start >= segmentSize && h.validAt != 0 {
			all = append(all, holds[start:i+1])
			start = i
		}
	}
	return append(all, holds[start:])
}

// explain points at two holds of a rejected segment that cannot both be right.
func explain(segment []*hold) string {
	for i, second := range segment {
		for _, first := range segment[:i] {
			if jumped(first, second) || first.token != 0 && first.token == second.token {
				return fmt.Sprint(first, " against ", second)
			}
		}
	}
	return fmt.Sprint("from ", segment[0], " on")
}
