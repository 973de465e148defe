package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
	"github.com/actorlock/actorlock/manager"
)

func list(ctx context.Context, m *manager.Manager, r *request) error {
	var locks []manager.Entry
	var cutShort error
	for lock, err := range m.List(ctx, r.name) {
		switch {
		case err == nil:
			locks = append(locks, lock)
		case len(locks) == 0:
			return err
		default:
			cutShort = fmt.Errorf("%w; the list is incomplete", err)
		}
	}
	now := time.Now()
	slices.SortFunc(locks, func(a, b manager.Entry) int { // a lock of unknown age comes last
		return cmp.Or(cmp.Or(a.Since, now).Compare(cmp.Or(b.Since, now)), cmp.Compare(a.Name, b.Name))
	})

	if r.json {
		records := make([]record, len(locks))
		for i, lock := range locks {
			records[i] = recordOf(lock)
		}
		return cmp.Or(printJSON(records, indented), cutShort)
	}
	if len(locks) == 0 {
		_, err := fmt.Fprintln(os.Stderr, "No locks were found.")
		return err
	}
	rows := [][]string{{"NAME", "AGE", "TTL", "MODE", "WAITING", "OWNER", "NOTE"}}
	for _, lock := range locks {
		rows = append(rows, []string{
			visible(lock.Name), age(lock.Since, now), brief(lock.TTL), mode(lock.Status),
			strconv.Itoa(lock.WaitingProcesses), visible(lock.Owner), visible(lock.Note),
		})
	}
	err := printTable(rows)
	_, _ = fmt.Fprintln(os.Stderr, "WAITING is in processes: "+unseenWaiters+".") // apart from the rows, which scripts read
	return cmp.Or(err, cutShort)
}

// unseenWaiters goes with a count of waiters, which would otherwise pass for all of them.
const unseenWaiters = "callers that wait inside a holder's own process are not counted"

func show(ctx context.Context, m *manager.Manager, r *request) error {
	s, err := m.Status(ctx, r.name)
	if err != nil {
		return err
	}
	parties, err := m.Parties(ctx, r.name)
	if err != nil {
		return err
	}
	if r.json {
		return printJSON(detailOf(manager.Entry{Name: r.name, Status: s}, parties), indented)
	}
	now := time.Now()
	rows := [][]string{{"Name:", visible(r.name)}, {"Mode:", mode(s)}}
	waiting := count(s.WaitingProcesses, "process", "processes")
	if s.Locked {
		rows = append(rows, []string{"Owner:", visible(s.Owner)}, []string{"TTL:", brief(s.TTL)})
		waiting += " (" + unseenWaiters + ")"
	}
	if !s.Since.IsZero() {
		rows = append(rows, []string{"Since:", s.Since.Format(time.RFC3339) + ", " + age(s.Since, now) + " ago"})
	}
	if s.Note != "" {
		rows = append(rows, []string{"Note:", visible(s.Note)})
	}
	if err := printTable(append(rows, []string{"Waiting:", waiting})); err != nil || len(parties) == 0 {
		return err
	}

	rows = [][]string{{""}, {"STATE", "FOR", "OWNER", "NOTE"}}
	for _, p := range parties {
		rows = append(rows, []string{state(p), age(p.Since, now), visible(p.Owner), visible(p.Note)})
	}
	return printTable(rows)
}

// watch ends at an error only if that comes first, when the likely cause is a mistake.
func watch(ctx context.Context, m *manager.Manager, r *request) error {
	begun := false
	for s, err := range m.Watch(ctx, r.name) {
		switch now := time.Now(); {
		case err != nil && begun:
			exit.Complain(fmt.Errorf("%w; still watching", err))
			continue
		case err != nil:
		case r.json:
			err = printJSON(change{now.UTC(), recordOf(manager.Entry{Name: r.name, Status: s})}, oneLine)
		default:
			err = printTable([][]string{{now.Format("2006-01-02T15:04:05.000Z07:00"), mode(s), visible(s.Owner), visible(s.Note)}})
		}
		if err != nil {
			return err
		}
		begun = true
	}
	return nil
}
