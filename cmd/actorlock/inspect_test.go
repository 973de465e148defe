package main

import (
	"bufio"
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func lines(text string) []string { return strings.Split(strings.TrimSuffix(text, "\n"), "\n") }

func decode[T record | []record | detail | change](t *testing.T, text string) (value T) {
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

func TestListIsOldestFirst(t *testing.T) {
	s := newSite(t)
	stdout, _ := s.expect(0, "list", "-json")
	assert.Equal(t, "[]\n", stdout)

	s.hold(s.service, "job:z", manager.WithNote("month end"))
	s.hold(s.service, "job:m", manager.WithShared())
	s.hold(s.service, "job:a", manager.WithLimit(5), manager.WithWeight(3))
	s.hold(s.service, "other")

	stdout, _ = s.expect(0, "list", "job:")
	rows := lines(stdout)
	require.Len(t, rows, 4, stdout)
	assert.Regexp(t, `^job:z .* exclusive +0 +\S+ +month end$`, rows[1])
	assert.Regexp(t, `^job:m .* shared by 1 `, rows[2])
	assert.Regexp(t, `^job:a .* shared by 1, 3 permits `, rows[3])
	for _, row := range rows[1:] {
		assert.Equal(t, strings.Index(rows[0], "OWNER"), strings.Index(row, s.service.Stats().Process), stdout)
	}

	stdout, _ = s.expect(0, "-prefix", "job:", "list", "z")
	assert.Regexp(t, `^NAME.*\nz .*\n$`, stdout)
}

func TestOneLongNameDoesNotWidenTheTable(t *testing.T) {
	s := newSite(t)
	long := strings.Repeat("n", 4096)
	s.hold(s.service, "short")
	s.hold(s.service, long)
	stdout, _ := s.expect(0, "list")
	assert.Less(t, len(lines(stdout)[1]), 300)
	assert.Contains(t, stdout, long)
}

func TestNamesAndNotesStayText(t *testing.T) {
	s := newSite(t)
	texts := []string{"a\nb\tc", "\x1b[2J", "\u009b2J\x7f", "\u202egnp.exe", "tag\U000e0041", "\xff\xfe", " edge ", `"quoted"`, "a  b"}
	for _, text := range texts {
		s.hold(s.service, text, manager.WithNote(text))
	}
	table, _ := s.expect(0, "list")
	encoded, _ := s.expect(0, "list", "-json")
	printed := table + encoded

	rows, records := lines(table)[1:], decode[[]record](t, encoded)
	require.Len(t, rows, len(texts))
	for i, text := range texts {
		assert.Equal(t, 2, strings.Count(rows[i], strconv.Quote(text)), rows[i])
		if got := records[i]; got.NameBase64 == nil {
			assert.Equal(t, []string{text, text}, []string{got.Name, got.Note})
		} else {
			assert.Equal(t, []string{text, text}, []string{string(got.NameBase64), string(got.NoteBase64)})
		}
		shown, _ := s.expect(0, "show", text)
		detailed, _ := s.expect(0, "show", "-json", text)
		_, refused := s.expect(exit.NotAcquired, "run", "-wait=0", text, "--", "go")
		broken, _ := s.expect(0, "break", "-force", text)
		printed += shown + detailed + refused + broken
	}
	assert.NotRegexp(t, `[^\n -~]`, printed)
	assert.Equal(t, "заказ 東京", visible("заказ 東京"))
}

func TestShow(t *testing.T) {
	s := newSite(t)
	stdout, _ := s.expect(0, "show", "--", "-a")
	assert.Regexp(t, `Mode: +free`, stdout)

	s.hold(s.service, "-a", manager.WithNote("why"))
	want := s.status("-a")
	stdout, _ = s.expect(0, "show", "--", "-a")
	assert.Contains(t, stdout, want.Owner)
	assert.Regexp(t, `Note: +why`, stdout)

	stdout, _ = s.expect(0, "show", "-json", "--", "-a")
	got := decode[record](t, stdout)
	assert.Positive(t, got.TTL)
	assert.Equal(t, record{Name: "-a", Locked: true, Owner: want.Owner, Note: "why", Since: want.Since.UTC(), TTL: got.TTL}, got)
}

func TestShowListsEveryParty(t *testing.T) {
	s := newSite(t)
	stdout, _ := s.expect(0, "show", "-json", "a")
	assert.Contains(t, stdout, `"parties": []`)

	first, second, waiter := s.open(""), s.open(""), s.open("")
	s.hold(first, "a", manager.WithLimit(5), manager.WithWeight(3), manager.WithNote("one"))
	s.hold(second, "a", manager.WithShared(), manager.WithNote("two\n"))
	go func() { _, _ = waiter.Lock(t.Context(), "a") }() // it ends with the test
	s.awaitWaiter()

	stdout, _ = s.expect(0, "show", "a")
	assert.Regexp(t, `Waiting: +1 process \(callers that wait inside .*\n\nSTATE.*\n`+
		`holds 3 permits +\S+ +`+first.Stats().Process+`\S* +one\n`+
		`holds +\S+ +`+second.Stats().Process+`\S* +"two\\n"\n`+
		`waits +\S+ +`+waiter.Stats().Process+`\n$`, stdout)
	_, stderr := s.expect(0, "list")
	assert.Contains(t, stderr, "are not counted")

	stdout, _ = s.expect(0, "show", "-json", "a")
	parties := decode[detail](t, stdout).Parties
	require.Len(t, parties, 3)
	assert.Equal(t, party{Owner: s.status("a").Owner, Holds: true, Permits: 3, Note: "one", Since: s.status("a").Since.UTC()}, parties[0])
	assert.Equal(t, party{Owner: waiter.Stats().Process, Since: parties[2].Since}, parties[2])
	s.expect(0, "break", "a", "-owner", parties[1].Owner)
	assert.Equal(t, 1, s.status("a").Sharers)
}

// watch returns a way to read the next line that the program prints, to either output.
func (s *site) watch(args ...string) (next func() string) {
	cmd := s.program(append([]string{"watch"}, args...)...)
	out, err := cmd.StdoutPipe()
	require.NoError(s, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(s, cmd.Start())
	s.Cleanup(func() { _ = cmd.Wait() }) // the end of the test has killed it
	scanner := bufio.NewScanner(out)
	return func() string {
		require.True(s, scanner.Scan(), "watch has ended")
		return scanner.Text()
	}
}

func TestWatch(t *testing.T) {
	s := newSite(t)
	line, object := s.watch("a"), s.watch("-json", "a")
	assert.Regexp(t, `^\S+  free$`, line())
	assert.False(t, decode[change](t, object()).Locked)

	const note = "\x1b[2J\n\u202e"
	h := s.hold(s.service, "a", manager.WithNote(note))
	owner := s.status("a").Owner
	assert.Equal(t, []string{"exclusive", owner, strconv.Quote(note)}, strings.Fields(line())[1:])
	encoded := object()
	assert.NotRegexp(t, `[^ -~]`, encoded)
	got := decode[change](t, encoded)
	assert.Equal(t, []string{"a", owner, note}, []string{got.Name, got.Owner, got.Note})
	assert.WithinDuration(t, time.Now(), got.Time, timeLimit)

	require.NoError(t, h.Unlock())
	assert.Regexp(t, `^\S+  free$`, line())
	s.expect(exit.Usage, "watch", "")
}

func TestWatchSitsOutAnOutage(t *testing.T) {
	s := newSite(t)
	s.slow()
	line := s.watch("a")
	assert.Contains(t, line(), "free")
	s.server.Kill()
	assert.Contains(t, line(), "still watching")
	require.NoError(t, s.server.Restart())
	assert.Contains(t, line(), "free")
}

func TestBreakSparesASuccessor(t *testing.T) {
	s := newSite(t)
	first := s.hold(s.service, "a")
	stale := s.status("a").Owner
	require.NoError(t, first.Unlock())
	s.hold(s.service, "a", manager.WithNote("second"))
	owner := s.status("a").Owner

	_, stderr := s.expect(exit.Failure, "break", "a", "-owner", stale)
	assert.Contains(t, stderr, "the owner is now "+owner)
	assert.True(t, s.status("a").Locked)

	stdout, _ := s.expect(0, "break", "a", "-owner", " "+owner+"\n")
	assert.Contains(t, stdout, owner)
	assert.Contains(t, stdout, `"second"`)
	_, stderr = s.expect(exit.Failure, "break", "a", "-force")
	assert.Contains(t, stderr, "the lock is free")
}

func TestBreakByForceSparesWhatMayBeData(t *testing.T) {
	s := newSite(t)
	require.NoError(t, s.server.Do("SET", "session", "data", "EX", "600").Error())
	require.NoError(t, s.server.Do("HSET", "cart", "apples", "3").Error())
	require.NoError(t, s.server.Do("EXPIRE", "cart", "600").Error())
	for _, name := range []string{"session", "cart"} {
		_, stderr := s.expect(exit.Usage, "break", "-force", name)
		assert.Contains(t, stderr, "break -owner")
		require.True(t, s.status(name).Locked)
	}
	s.expect(0, "break", "session", "-owner", s.status("session").Owner)
	assert.False(t, s.status("session").Locked)
}

func TestBreakReturnsOnceTheHolderHasLetGo(t *testing.T) {
	s := newSite(t)
	h := s.hold(s.service, "a")
	s.expect(0, "break", "-force", "a")
	assert.ErrorIs(t, h.Err(), manager.ErrLost)
	assert.False(t, s.status("a").Locked)

	dead := s.open("")
	s.hold(dead, "a")
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	require.Error(t, dead.Close(gone), "it leaves the lock to expire")
	s.expect(0, "break", "-force", "a")
	assert.False(t, s.status("a").Locked)
}

func TestBreakASharedLock(t *testing.T) {
	s := newSite(t)
	for range 3 {
		s.hold(s.open(""), "a", manager.WithShared())
	}
	oldest := s.status("a").Owner
	stdout, _ := s.expect(0, "break", "a", "-json", "-owner", oldest)
	assert.Equal(t, oldest, decode[record](t, stdout).Owner)
	assert.Equal(t, 2, s.status("a").Sharers)

	stdout, _ = s.expect(0, "break", "a", "-force")
	assert.Contains(t, stdout, "and 1 other process.")
	assert.False(t, s.status("a").Locked)
}

func TestRedlock(t *testing.T) {
	s := newSite(t)
	urls := []string{s.url, redistest.NewServer(t).URL(), redistest.NewServer(t).URL()}
	m, err := manager.OpenRedlock(urls, manager.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = m.Close(t.Context()) })
	s.hold(m, "a")

	s.url = strings.Join(urls, ",")
	stdout, _ := s.expect(0, "list")
	assert.Len(t, lines(stdout), 2)
	s.expect(exit.Usage, "list", "-redis", urls[0], "-redis", urls[1])
	s.expect(0, "break", "a", "-force", "-redis", urls[0], "-redis", urls[1], "-redis", urls[2])
	status, err := m.Status(t.Context(), "a")
	require.NoError(t, err)
	assert.False(t, status.Locked)
}

func TestRedisIsAway(t *testing.T) {
	s := newSite(t)
	s.server.Kill()
	for _, line := range []string{"list", "list -json", "show a", "watch a", "break a -force", "run -wait 0 a -- go version"} {
		stdout, stderr := s.expect(exit.Unavailable, strings.Fields(line)...)
		assert.Empty(t, stdout, line)
		assert.Contains(t, stderr, "redis is unavailable", line)
	}
}
