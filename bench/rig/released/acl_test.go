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

// releasedACL returns the command in a release's manual, with what its table adds in the rows that
// start with the given words.
func releasedACL(t *testing.T, old version, rows []string) []string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(old.tree(), "docs/operations.md"))
	require.NoError(t, err)
	find := func(pattern string, in string) []string {
		found := regexp.MustCompile(pattern).FindAllString(in, -1)
		require.NotEmpty(t, found, pattern)
		return found
	}
	_, section, _ := strings.Cut(string(page), "## Access control")
	parts := find("ACL SETUSER [^`]*", section)
	for _, row := range rows {
		parts = append(parts, find(`(\+|'&)[^`+"`]*", find(`(?m)^\| `+row+`.*`, section)[0])...)
	}
	return strings.Fields(strings.NewReplacer("'", "", `\`, "", "`", "").Replace(strings.Join(parts, " ")))
}

// restricted returns the site as the smallest user in a release's manual sees it, with the rights of some rows.
func (s site) restricted(t *testing.T, old version, rows ...string) site {
	t.Helper()
	for _, server := range s.servers {
		require.NoError(t, server.Do("ACL", "SETUSER", "locks", "reset").Error())
		require.NoError(t, server.Do(releasedACL(t, old, rows)...).Error())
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
	t.Parallel()
	for _, c := range []struct {
		title string
		rows  []string
		start func(*testing.T) site
	}{
		{"standalone", nil, standalone},
		{"database", []string{"A database"}, otherDatabase},
		{"sentinel", []string{"Sentinel"}, sentinel},
		{"cluster", []string{"Cluster"}, cluster},
		{"replicas", []string{"`Config.Replicas`"}, replicated},
		{"redlock", []string{"Redlock"}, redlock},
	} {
		t.Run(c.title, func(t *testing.T) {
			onSite(t, c.start, releases, func(t *testing.T, s site, old version) {
				s.restricted(t, old, c.rows...).eachVersion(t, old, func(t *testing.T, p pair) {
					if old != format1 {
						p.readers(t, t.Name()+"/readers")
						p.transfer(t, t.Name()+"/transfer")
						if !p.isRedlock() {
							p.permits(t, t.Name()+"/permits")
						}
					}
					p.everything(t, t.Name())
				})
			})
		})
	}
}

func TestReleasedOptionalRightsBuyWhatTheyBought(t *testing.T) {
	onSite(t, standalone, releases[1:], func(t *testing.T, s site, old version) {
		s.restricted(t, old, "Telling a holder", "Reading notes", "`List`").eachVersion(t, old, func(t *testing.T, p pair) {
			for title, story := range p.format2Stories() {
				t.Run(title, func(t *testing.T) { story(t, t.Name()) })
			}
		})
	})
}

// eachVersion runs test on two released processes, and on two current ones.
func (s site) eachVersion(t *testing.T, old version, test func(*testing.T, pair)) {
	for _, v := range []version{old, current} {
		t.Run(string(v), func(t *testing.T) { test(t, pair{s, start(t, v, s.Settings), start(t, v, s.Settings)}) })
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
