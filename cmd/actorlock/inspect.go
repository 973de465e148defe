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

// unseenWaiters goes with a count of waiters, which would otherwise pass for all of them.
const unseenWaiters = "callers that wait inside a holder's own process are not counted"

// list is the verb "list". If it finds some locks and then fails, it prints those and returns the error.
func list(ctx context.Context, m *manager.Manager, r *request) error {
	var locks []manager.Entry
	var incomplete error
	for lock, err := range m.List(ctx, r.name) {
		switch {
		case err == nil:
			locks = append(locks, lock)
		case len(locks) == 0:
			return err
		default:
			incomplete = fmt.Errorf("%w; the list is incomplete", err)
		}
	}
	now := time.Now()
	sortOldestFirst(locks, now)

	var err error
	switch {
	case r.json:
		err = printJSON(recordsOf(locks), indented)
	case len(locks) == 0:
		_, err = fmt.Fprintln(os.Stderr, "No locks were found.")
	default:
		err = printLocks(locks, now)
	}
	return cmp.Or(err, incomplete)
}

// sortOldestFirst sorts by age, and then by name. A lock of unknown age counts as taken now, and so comes last.
func sortOldestFirst(locks []manager.Entry, now time.Time) {
	slices.SortFunc(locks, func(a, b manager.Entry) int {
		aSince := cmp.Or(a.Since, now)
		bSince := cmp.Or(b.Since, now)
		return cmp.Or(aSince.Compare(bSince), cmp.Compare(a.Name, b.Name))
	})
}

// printLocks prints the table of list.
func printLocks(locks []manager.Entry, now time.Time) error {
	rows := [][]string{{"NAME", "AGE", "TTL", "MODE", "WAITING", "OWNER", "NOTE"}}
	for _, lock := range locks {
		rows = append(rows, []string{
			visible(lock.Name), age(lock.Since, now), brief(lock.TTL), describeMode(lock.Status),
			strconv.Itoa(lock.WaitingProcesses), visible(lock.Owner), visible(lock.Note),
		})
	}
	err := printTable(rows)
	// The footnote is kept apart from the rows, which scripts read.
	_, _ = fmt.Fprintln(os.Stderr, "WAITING is in processes: "+unseenWaiters+".")
	return err
}

// show is the verb "show".
func show(ctx context.Context, m *manager.Manager, r *request) error {
	status, err := m.Status(ctx, r.name)
	if err != nil {
		return err
	}
	parties, err := m.Parties(ctx, r.name)
	if err != nil {
		return err
	}
	lock := manager.Entry{Name: r.name, Status: status}
	if r.json {
		return printJSON(detailOf(lock, parties), indented)
	}
	now := time.Now()
	if err := printLock(lock, now); err != nil {
		return err
	}
	if len(parties) == 0 {
		return nil
	}
	return printParties(parties, now)
}

// printLock prints the first part of show: a line for each thing that is known of the lock.
func printLock(lock manager.Entry, now time.Time) error {
	rows := [][]string{{"Name:", visible(lock.Name)}, {"Mode:", describeMode(lock.Status)}}
	waiting := count(lock.WaitingProcesses, "process", "processes")
	if lock.Locked {
		rows = append(rows, []string{"Owner:", visible(lock.Owner)}, []string{"TTL:", brief(lock.TTL)})
		waiting += " (" + unseenWaiters + ")"
	}
	if !lock.Since.IsZero() {
		rows = append(rows, []string{"Since:", lock.Since.Format(time.RFC3339) + ", " + age(lock.Since, now) + " ago"})
	}
	if lock.Note != "" {
		rows = append(rows, []string{"Note:", visible(lock.Note)})
	}
	rows = append(rows, []string{"Waiting:", waiting})
	return printTable(rows)
}

// printParties prints the second part of show: an empty line, and a table of those who hold or wait.
func printParties(parties []manager.Party, now time.Time) error {
	rows := [][]string{{""}, {"STATE", "FOR", "OWNER", "NOTE"}}
	for _, p := range parties {
		rows = append(rows, []string{describeParty(p), age(p.Since, now), visible(p.Owner), visible(p.Note)})
	}
	return printTable(rows)
}

// watch is the verb "watch". An error from the manager ends it only if that comes before any
// status, when the likely cause is the user's mistake.
func watch(ctx context.Context, m *manager.Manager, r *request) error {
	begun := false
	for status, err := range m.Watch(ctx, r.name) {
		if err != nil {
			if !begun {
				return err
			}
			exit.Complain(fmt.Errorf("%w; still watching", err))
			continue
		}
		if err := printChange(r, status); err != nil {
			return err
		}
		begun = true
	}
	return nil
}

// printChange prints one line of watch.
func printChange(r *request, status manager.Status) error {
	now := time.Now()
	if r.json {
		lock := manager.Entry{Name: r.name, Status: status}
		return printJSON(change{Time: now.UTC(), record: recordOf(lock)}, oneLine)
	}
	const withMilliseconds = "2006-01-02T15:04:05.000Z07:00"
	row := []string{now.Format(withMilliseconds), describeMode(status), visible(status.Owner), visible(status.Note)}
	return printTable([][]string{row})
}
