//go:build released

package released_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

// A manual is the section on access control in a release's docs.
type manual struct {
	*testing.T
	section string
}

func manualOf(t *testing.T, old version) manual {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(old.tree(), "docs/operations.md"))
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "## Access control")
	return manual{t, section}
}

func (m manual) find(pattern, in string) []string {
	m.Helper()
	found := regexp.MustCompile(pattern).FindAllString(in, -1)
	require.NotEmpty(m, found, pattern)
	return found
}

// words splits what the manual has for a shell, or for a table's cell, into arguments.
func words(parts []string) []string {
	return strings.Fields(strings.NewReplacer("'", "", `\`, "", "`", "").Replace(strings.Join(parts, " ")))
}

// command returns the ACL SETUSER that makes the smallest user.
func (m manual) command() []string { return words(m.find("ACL SETUSER [^`]*", m.section)) }

// rights returns what the table adds in the row that starts with the given words.
func (m manual) rights(row string) []string {
	line := m.find(`(?m)^\| `+row+`.*`, m.section)[0]
	line, _, _ = strings.Cut(line, "for your own client") // the peers have none
	line, subcommands, _ := strings.Cut(line, "of `SENTINEL`:")
	rights := words(m.find("(\\+|'&)[^`]*", line))
	for _, subcommand := range regexp.MustCompile("[a-z-]+").FindAllString(subcommands, -1) {
		rights = append(rights, "+sentinel|"+subcommand)
	}
	return rights
}

func setUser(t *testing.T, servers redistest.Group, command []string) {
	t.Helper()
	for _, server := range servers {
		require.NoError(t, server.Do("ACL", "SETUSER", "locks", "reset").Error())
		require.NoError(t, server.Do(command...).Error())
	}
}

// restricted returns the site as the smallest user in a release's manual sees it, with the rights of
// some rows. Any sentinels get their own smallest user, if the manual has one.
func (s site) restricted(t *testing.T, old version, rows ...string) site {
	t.Helper()
	m := manualOf(t, old)
	command := m.command()
	for _, row := range rows {
		command = append(command, m.rights(row)...)
	}
	setUser(t, s.servers, command)
	s.noNotices = !slices.Contains(command, "&actorlock/*")
	urls := s.URLs
	s.URLs, s.Prefix = nil, "app:"
	for _, url := range urls {
		s.URLs = append(s.URLs, strings.Replace(url, "://", "://locks:PASSWORD@", 1))
	}
	if s.sentinels != nil && old.hasFormat3() {
		user := []string{"ACL", "SETUSER", "locks", "on", ">PASSWORD", "resetchannels"}
		setUser(t, s.sentinels, append(user, m.rights("The sentinels' own user")...))
		s.URLs[0] += "&sentinel_username=locks&sentinel_password=PASSWORD"
	}
	return s
}

// noNoticesWarning is the line that the current version may log for each URL if it has no right to its notices.
var noNoticesWarning = regexp.MustCompile(`\A.* WARN .*cannot subscribe.*actorlock/.*\n`)

// requireQuiet checks that p has logged no more than a healthy manager does.
func (s site) requireQuiet(t *testing.T, p *process) {
	t.Helper()
	log := p.log(t)
	if s.noNotices && p.version == current {
		for range s.URLs {
			log = strings.TrimPrefix(log, noNoticesWarning.FindString(log))
		}
	}
	require.Empty(t, log)
}

// The released version runs too, which shows that this asks for nothing that the ACL never allowed.
func TestReleasedACLRunsWhatItRan(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		title string
		start func(*testing.T) site
		// The rows that the deployment needs, in the manuals before format 3 and in those since.
		before, since []string
	}{
		{"standalone", standalone, nil, nil},
		{"database", otherDatabase, []string{"A database"}, []string{"A database"}},
		{"sentinel", sentinel, []string{"Sentinel"}, nil},
		{"cluster", cluster, []string{"Cluster"}, []string{"Cluster"}},
		{"replicas", replicated, []string{"`Config.Replicas`"}, []string{"`Config.Replicas`"}},
		{"redlock", redlock, []string{"Redlock"}, nil},
	} {
		t.Run(c.title, func(t *testing.T) {
			onSite(t, c.start, releases, func(t *testing.T, s site, old version) {
				rows := c.before
				if old.hasFormat3() {
					rows = c.since
				}
				s.restricted(t, old, rows...).eachVersionAtOnce(t, old, func(t *testing.T, p pair) {
					if old != format1 {
						p.readers(t, t.Name()+"/readers")
						p.transfer(t, t.Name()+"/transfer")
						if !p.isRedlock() {
							p.permits(t, t.Name()+"/permits")
						}
					}
					if old.hasFormat3() {
						p.pool(t, t.Name()+"/pool")
						p.parties(t, t.Name()+"/parties")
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

// Each right has a story that fails without it.
func TestEachRightThatFormat3AddedBuysWhatItBought(t *testing.T) {
	onSite(t, standalone, releases[2:], func(t *testing.T, s site, old version) {
		for title, c := range map[string]struct {
			rows  []string
			story func(pair, *testing.T, string)
		}{
			"info":       {[]string{"Knowing the server"}, pair.unchecked},
			"hrandfield": {[]string{"Cheaper waits"}, pair.cheapWait},
			"persist":    {[]string{"Making a hash"}, pair.permanentData},
			"tracking":   {[]string{"`Watch`", "Reading notes"}, pair.watch},
		} {
			t.Run(title, func(t *testing.T) {
				s.restricted(t, old, c.rows...).eachVersion(t, old, func(t *testing.T, p pair) { c.story(p, t, t.Name()) })
			})
		}
	})
}

// unchecked shows that a holder does not look for an eviction where there can be none.
func (p pair) unchecked(t *testing.T, name string) {
	settings := p.Settings
	settings.Recheck = 10 * time.Millisecond
	h := start(t, p.a.version, settings).lock(t, request{Name: name})
	require.NoError(t, redistest.AwaitSilence(p.servers...))
	require.NoError(t, h.unlock())
}

func (p pair) cheapWait(t *testing.T, name string) {
	h := p.a.lock(t, request{Name: name})
	require.NoError(t, p.servers[0].Do("CONFIG", "RESETSTAT").Error())
	p.b.requireTaken(t, name)
	samples, err := p.servers[0].Calls("hrandfield")
	require.NoError(t, err)
	require.Positive(t, samples)
	require.NoError(t, h.unlock())
}

func (p pair) permanentData(t *testing.T, name string) {
	p.data(t, name)
	ttl, err := p.servers[0].Do("PTTL", p.Prefix+name).AsInt64()
	require.NoError(t, err)
	require.EqualValues(t, -1, ttl)
}

// One failover serves all versions, since another must wait for the first primary to be demoted.
func TestTheSentinelsReleasedUserFollowsAFailover(t *testing.T) {
	t.Parallel()
	for _, old := range releases[2:] {
		t.Run(string(old), func(t *testing.T) {
			watched := redistest.Must(t, redistest.StartSentinel)
			s := behind(watched).restricted(t, old)
			var fleet []*process
			for _, v := range []version{old, current} {
				before := s.sentinelListeners(t)
				fleet = append(fleet, start(t, v, s.Settings))
				require.EventuallyWithT(t, func(t *assert.CollectT) {
					assert.NotSubset(t, before, s.sentinelListeners(t), "%s listens to no sentinel", v)
				}, patience, 2*time.Millisecond)
			}

			require.NoError(t, watched.Failover())
			primary, err := watched.Primary()
			require.NoError(t, err)
			for _, p := range fleet {
				// The former primary goes on granting locks to a process that has yet to hear.
				require.EventuallyWithT(t, func(c *assert.CollectT) {
					name := rand.Text()
					_, err := p.ask(request{Name: name})()
					require.NoError(c, err)
					found, err := primary.Do("EXISTS", s.Prefix+name).AsBool()
					require.NoError(c, err)
					assert.True(c, found, "%s does not use the new primary", p.version)
				}, patience, 20*time.Millisecond)
			}
		})
	}
}

var listener = regexp.MustCompile(` (addr=\S+) .* sub=[1-9].* user=locks `)

// sentinelListeners returns the connections on which the restricted user has subscribed to a sentinel.
func (s site) sentinelListeners(t require.TestingT) (addresses []string) {
	for _, sentinel := range s.sentinels {
		clients, err := sentinel.Do("CLIENT", "LIST").ToString()
		require.NoError(t, err)
		for _, match := range listener.FindAllStringSubmatch(clients, -1) {
			addresses = append(addresses, match[1])
		}
	}
	return addresses
}

// eachVersion runs test on two released processes, and on two current ones.
func (s site) eachVersion(t *testing.T, old version, test func(*testing.T, pair)) {
	for _, v := range []version{old, current} {
		s.onVersion(t, v, test)
	}
}

// eachVersionAtOnce is eachVersion for a test that mostly sleeps, and reads no count of the servers'.
func (s site) eachVersionAtOnce(t *testing.T, old version, test func(*testing.T, pair)) {
	var running sync.WaitGroup
	for _, v := range []version{old, current} {
		running.Go(func() { s.onVersion(t, v, test) })
	}
	running.Wait()
}

func (s site) onVersion(t *testing.T, v version, test func(*testing.T, pair)) {
	t.Run(string(v), func(t *testing.T) { test(t, pair{s, start(t, v, s.Settings), start(t, v, s.Settings)}) })
}

func otherDatabase(t *testing.T) site {
	s := standalone(t)
	s.URLs[0] += "/2"
	return s
}

func sentinel(t *testing.T) site { return behind(redistest.Must(t, redistest.StartSentinel)) }

func behind(watched *redistest.Sentinel) site {
	s := newSite(watched.Servers, watched.URL())
	s.sentinels = watched.Sentinels
	return s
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
	p.requireQuiet(t, p.a)
	p.requireQuiet(t, p.b)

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
