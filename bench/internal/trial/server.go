package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/mod/semver"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

// A server is a Redis that the trials run on, and what it can tell about them.
type server struct {
	url        string
	client     *redis.Client
	own        *redistest.Server // nil if it is the user's
	version    string
	noLoop     bool
	maxClients int
	replicas   int
	opaque     error // why it gives no figures, as a proxy does not; nil if it gives them
}

// startServer starts a server with more arguments.
func startServer(ctx context.Context, args ...string) (*server, error) {
	// The fan-out study opens 10,000 connections, which is all that the default allows.
	own, err := redistest.StartServer(append(args, "--maxclients", "12000", "--tcp-backlog", "4096")...)
	if err != nil {
		return nil, err
	}
	return openServer(ctx, own.URL(), own)
}

// openServer closes own, if it is not nil, with the result or on an error.
func openServer(ctx context.Context, address string, own *redistest.Server) (_ *server, err error) {
	s := &server{url: address, own: own}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	options, err := redis.ParseURL(s.url)
	if err != nil { // its text may quote the password
		return nil, errors.New("-redis must be a URL such as redis://user:password@localhost:6379/0")
	}
	options.ReadTimeout = time.Minute
	s.client = redis.NewClient(options)
	if err := s.client.Ping(ctx).Err(); err != nil {
		return nil, fmt.Errorf("cannot use Redis at %s: %w", options.Addr, err)
	}

	info, err := s.info(ctx)
	if err != nil || info["used_cpu_user"] == "" || info["server_time_usec"] == "" {
		s.version = "a server or proxy of unknown kind"
		s.opaque = errors.Join(fmt.Errorf("the server at %s does not answer INFO as Redis 6.2 or later does; "+
			"only presets with a deadline run on a proxy, or on a stand-in such as miniredis", options.Addr), err)
		return s, nil
	}
	if mode := cmp.Or(info["redis_mode"], info["server_mode"]); mode != "standalone" && own == nil {
		return nil, fmt.Errorf("the server at %s is in %s mode; -redis takes a standalone one", options.Addr, mode)
	}
	s.version = "Redis " + info["redis_version"]
	if v := info["valkey_version"]; v != "" {
		s.version = "Valkey " + v
	}
	s.noLoop = semver.Compare("v"+info["redis_version"], "v7.0.5") >= 0
	s.maxClients = int(number(info["maxclients"]))
	s.replicas = int(number(info["connected_slaves"]))
	return s, nil
}

func (s *server) close() {
	if s.client != nil {
		_ = s.client.Close()
	}
	if s.own != nil {
		s.own.Close()
	}
}

func (s *server) info(ctx context.Context) (map[string]string, error) {
	text, err := s.client.Info(ctx, "all").Result()
	return fields(text), err
}

// fields reads a reply in the form of INFO's.
func fields(text string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			values[name] = value
		}
	}
	return values
}

// number reads a field of INFO. One that is absent, as for a command never run, is 0.
func number(text string) float64 {
	n, _ := strconv.ParseFloat(text, 64)
	return n
}

// work is what the server has done since it started.
type work struct {
	seconds, cpuSeconds      float64
	commands, scripts, reads float64
}

// since returns what was done in a window that began at an earlier reading. A busy server answers
// late, so its readings are not exactly a window apart.
func (w work) since(earlier work, window time.Duration) work {
	scale := window.Seconds() / (w.seconds - earlier.seconds)
	return work{
		seconds:    window.Seconds(),
		cpuSeconds: scale * (w.cpuSeconds - earlier.cpuSeconds),
		commands:   scale * (w.commands - earlier.commands),
		scripts:    scale * (w.scripts - earlier.scripts),
		reads:      scale * (w.reads - earlier.reads),
	}
}

func (s *server) work(ctx context.Context) (work, error) {
	info, err := s.info(ctx)
	calls := func(command string) float64 {
		first, _, _ := strings.Cut(info["cmdstat_"+command], ",")
		return number(strings.TrimPrefix(first, "calls="))
	}
	return work{
		seconds:    number(info["server_time_usec"]) / 1e6,
		cpuSeconds: number(info["used_cpu_user"]) + number(info["used_cpu_sys"]),
		commands:   number(info["total_commands_processed"]),
		scripts:    calls("eval") + calls("evalsha"),
		reads:      number(info["total_reads_processed"]),
	}, err
}

// keys returns the keys that contain prefix. Libraries put words of their own before a name.
func (s *server) keys(ctx context.Context, prefix string) (map[string]bool, error) {
	keys := map[string]bool{} // SCAN may repeat one
	scan := s.client.Scan(ctx, 0, "*"+prefix+"*", 5000).Iterator()
	for key := range scan.Vals(ctx) {
		keys[key] = true
	}
	return keys, scan.Err()
}

// remove deletes the keys that contain prefix, even after an interrupt.
func (s *server) remove(prefix string) error {
	ctx := context.Background()
	keys, err := s.keys(ctx, prefix)
	if _, refused := errors.AsType[redis.Error](err); refused && s.opaque != nil {
		return nil // a proxy may have no SCAN, and then the locks are left to expire
	}
	if err != nil {
		return err
	}
	_, err = s.client.Pipelined(ctx, func(p redis.Pipeliner) error {
		for key := range keys {
			p.Unlink(ctx, key)
		}
		return nil
	})
	return err
}
