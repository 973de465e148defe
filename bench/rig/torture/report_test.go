package main

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
)

// A holder reads and is paused, the next adds one, and then the first writes.
func TestVerdictOnAStaleWrite(t *testing.T) {
	for name, c := range map[string]struct {
		control, fenced bool
		lost            int64
		failed          bool
	}{
		"the fence refuses it":         {fenced: true},
		"a run that loses it fails":    {lost: 1, failed: true},
		"the control loses it":         {control: true, lost: 1},
		"a control that does not fail": {control: true, fenced: true, failed: true},
	} {
		t.Run(name, func(t *testing.T) {
			counter := newCounter(c.fenced)
			paused, next := Access{Token: 1}, Access{Token: 2}
			assert.NoError(t, counter.Read(paused, &paused.Value))
			assert.NoError(t, counter.Read(next, &next.Value))
			paused.Value++
			next.Value++
			assert.NoError(t, counter.Write(next, nil))
			assert.Equal(t, c.fenced, counter.Write(paused, nil) != nil)

			j := newJournal(io.Discard)
			j.add(op{Kind: opUnlock, Handoffs: 1}, nil)
			for client, id := range []string{"a", "b"} {
				read := op{Kind: opLock, Client: client, Name: catalog, Hold: id, claim: claim{Mode: reader}, Call: 1, Return: 2}
				j.add(read, nil)
				j.add(op{Kind: opCheck, Hold: id, Call: 3}, nil)
			}
			r := report{scenario: scenario{control: c.control}}
			r.judge(j, counter, 0, 1)
			assert.Equal(t, c.lost, r.lost)
			assert.Equal(t, c.failed, r.failed(), r.violations)
		})
	}
}

func TestNobodyMayComeBetweenTransferAndResume(t *testing.T) {
	j := newJournal(io.Discard)
	for _, o := range []op{
		{Kind: opLock, Hold: "first", Call: 1, Return: 2},
		{Kind: opTransfer, Hold: "first", Call: 3, Return: 4},
		{Kind: opLock, Hold: "intruder", Call: 5, Return: 6},
		{Kind: opUnlock, Hold: "intruder", Call: 7, Return: 8},
	} {
		j.add(o, nil)
	}
	assert.Empty(t, violations(j.holds[""]), "the ticket may have lapsed")
	j.add(op{Kind: opResume, Hold: "second", From: "first", Call: 9, Return: 10}, nil)
	assert.NotEmpty(t, violations(j.holds[""]))
}
