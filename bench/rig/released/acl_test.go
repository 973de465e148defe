//go:build released

package released_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

// releasedACL returns the command in the released manual, with what its table adds in the row that
// starts with row, if that is not empty.
func releasedACL(t *testing.T, row string) []string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(releasedTree(), "docs/operations.md"))
	require.NoError(t, err)
	find := func(pattern string, in string) []string {
		found := regexp.MustCompile(pattern).FindAllString(in, -1)
		require.NotEmpty(t, found, pattern)
		return found
	}
	_, section, _ := strings.Cut(string(page), "## Access control")
	parts := find("ACL SETUSER [^`]*", section)
	if row != "" {
		parts = append(parts, find(`\+[^`+"`]*", find(`(?m)^\| `+row+`.*`, section)[0])...)
	}
	return strings.Fields(strings.NewReplacer("'", "", `\`, "", "`", "").Replace(strings.Join(parts, " ")))
}

// restricted returns the site as the released manual's smallest user sees it.
func (s site) restricted(t *testing.T, row string) site {
	t.Helper()
	for _, server := range s.servers {
		require.NoError(t, server.Do(releasedACL(t, row)...).Error())
	}
	urls := s.URLs
	s.URLs, s.Prefix = nil, "app:"
	for _, url := range urls {
		s.URLs = append(s.URLs, strings.Replace(url, "://", "://locks:PASSWORD@", 1))
	}
	return s
}

// The released version runs too, which shows that this asks for nothing that the ACL never allowed.
func TestReleasedACLRunsWhatItRan(t *testing.T) {
	for _, c := range []struct {
		title, row string
		start      func(*testing.T) site
	}{
		{"standalone", "", standalone},
		{"database", "A database", otherDatabase},
		{"sentinel", "Sentinel", sentinel},
		{"cluster", "Cluster", cluster},
		{"replicas", "`Config.Replicas`", replicated},
		{"redlock", "Redlock", redlock},
	} {
		t.Run(c.title, func(t *testing.T) {
			t.Parallel()
			s := c.start(t).restricted(t, c.row)
			for _, v := range versions {
				t.Run(string(v), func(t *testing.T) {
					pair{s, start(t, v, s.Settings), start(t, v, s.Settings)}.everything(t, string(v))
				})
			}
		})
	}
}

func otherDatabase(t *testing.T) site {
	s := standalone(t)
	s.URLs[0] += "/2"
	return s
}

func sentinel(t *testing.T) site {
	s := redistest.Must(t, redistest.StartSentinel)
	return newSite(s.Servers, s.URL())
}

func replicated(t *testing.T) site {
	s := standalone(t)
	redistest.Must(t, func() (*redistest.Server, error) { return redistest.StartReplica(s.servers[0].Addr()) })
	s.Replicas = 1
	return s
}

func (p pair) everything(t *testing.T, name string) {
	p.status(t, name+"/status")
	p.wakeUp(t, name+"/tokens")
	p.handOn(t, name+"/leases")
	all := p.a.lock(t, request{Name: name + "/x", Others: []string{name + "/y"}, Fixed: never})
	p.b.requireTaken(t, name+"/y")
	require.NoError(t, all.unlock())
	p.minimumHold(t, name+"/minimum")
	require.Empty(t, p.a.log(t)+p.b.log(t), "a healthy manager logs nothing")

	p.force(t, name+"/force") // the lost lock is logged
	for _, each := range []*process{p.a, p.b} {
		require.NoError(t, each.client.Call("Service.Close", patience, nil))
	}
}

// handOn passes a lock to another process, and there between different leases. One hold is kept
// past its lease, so it must have been renewed.
func (p pair) handOn(t *testing.T, name string) {
	const lease = 1500 * time.Millisecond
	first := p.a.lock(t, request{Name: name})
	renewed := p.b.ask(request{Name: name, Renewed: lease})
	p.awaitSleep(t, p.a, name, 1)
	fixed := p.b.ask(request{Name: name, Fixed: patience})
	require.NoError(t, first.unlock())

	h := granted(t, renewed)
	time.Sleep(lease)
	require.NoError(t, h.err())
	require.NoError(t, h.unlock())

	h = granted(t, fixed)
	require.NoError(t, h.extend(never))
	require.InEpsilon(t, never, p.a.status(t, name).TTL, 0.05)
	require.NoError(t, h.unlock())
}
