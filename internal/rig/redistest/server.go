package redistest

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
)

// Replicas sync through a file because the primary then streams to one as soon as its link is up.
// After a diskless sync it may wait a second more, and WAIT would not count the replica.
const baseConfig = `
bind ` + host + `
save ""
appendonly no
repl-diskless-sync no
repl-diskless-sync-delay 0
`

const (
	configFile = "redis.conf"
	nodesFile  = "nodes.conf" // where a cluster node remembers its peers
)

// A Server is a Redis process with its own port and directory. It is safe for concurrent use.
type Server struct {
	spec
	port port
	dir  string

	mu    sync.Mutex
	child *Child // the latest incarnation, which may have been killed
}

// A spec says how to run a server and how to connect to it.
type spec struct {
	config   string // goes in the file, so that Sentinel's rewrites of it outlast a restart
	args     []string
	password string
	identity *identity // set if the port speaks TLS
}

// StartServer starts a server without persistence. The args are added to its command line, as in
// StartServer("--requirepass", "secret").
func StartServer(args ...string) (*Server, error) {
	// Readiness is read from the log, so args must not silence it.
	s := spec{args: slices.Concat(args, []string{"--loglevel", "notice", "--logfile", ""})}
	if i := slices.Index(args, "--requirepass"); i >= 0 && i+1 < len(args) {
		s.password = args[i+1]
	}
	return s.start()
}

// StartTLSServer starts a server that speaks only TLS, and returns a client configuration that
// trusts its throwaway certificate.
func StartTLSServer() (*Server, *tls.Config, error) {
	id, err := newIdentity()
	if err != nil {
		return nil, nil, fmt.Errorf("redistest: make a certificate: %w", err)
	}
	s, err := spec{identity: id}.start()
	if err != nil {
		return nil, nil, err
	}
	return s, id.clientConfig(), nil
}

// start tries again if a program that ignores our reservations has the port or its cluster bus.
func (sp spec) start() (s *Server, err error) {
	for range portTries {
		if s, err = sp.startOnce(); !errors.Is(err, errPortTaken) {
			break
		}
	}
	return s, err
}

func (sp spec) startOnce() (_ *Server, err error) {
	s := &Server{spec: sp}
	if s.port, err = reservePort(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.release()
		}
	}()
	if s.dir, err = os.MkdirTemp("", "redistest-"); err != nil {
		return nil, err
	}
	if err := s.writeConfig(); err != nil {
		return nil, err
	}
	if err := s.run(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Server) writeConfig() error {
	listen := "port " + s.port.number
	if s.identity != nil {
		pem := filepath.Join(s.dir, identityFile)
		if err := os.WriteFile(pem, s.identity.pem, 0o600); err != nil {
			return err
		}
		listen = fmt.Sprintf("port 0\ntls-port %s\ntls-cert-file %[2]q\ntls-key-file %[2]q\ntls-auth-clients no",
			s.port.number, pem)
	}
	config := fmt.Appendf(nil, "%s%s\ndir %q\n%s\n", baseConfig, listen, s.dir, s.config)
	return os.WriteFile(filepath.Join(s.dir, configFile), config, 0o600)
}

func (s *Server) run() error {
	args := append([]string{filepath.Join(s.dir, configFile)}, s.args...)
	child, err := startListening(exec.Command(binary(), args...))
	if err != nil {
		return err
	}
	s.child = child
	return nil
}

// Addr returns the server's host:port.
func (s *Server) Addr() string { return s.port.addr() }

// URL returns the server's address as a redis:// or rediss:// URL. It carries no password.
func (s *Server) URL() string {
	u := url.URL{Scheme: "redis", Host: s.Addr()}
	if s.identity != nil {
		u.Scheme = "rediss"
	}
	return u.String()
}

// Kill ends the server as a crash would. Its port stays reserved for [Server.Restart].
func (s *Server) Kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.child.Kill()
}

// Restart kills the server if it is running, and starts it on the same port with no data. It keeps
// its place in a topology, so a replica syncs again.
func (s *Server) Restart() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.child.Kill()
	if err := s.wipe(); err != nil {
		return fmt.Errorf("redistest: restart: %w", err)
	}
	return s.run()
}

// wipe leaves only configuration. Replication writes RDB files even with persistence off.
func (s *Server) wipe() error {
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		if !slices.Contains([]string{configFile, nodesFile, identityFile}, entry.Name()) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, entry.Name())))
		}
	}
	return err
}

// Freeze stops the server with SIGSTOP, and returns once it has stopped. The kernel still accepts
// connections and requests, which the server sees after [Server.Thaw].
func (s *Server) Freeze() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.child.Freeze()
}

// Thaw resumes a frozen server.
func (s *Server) Thaw() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.child.Thaw()
}

// Close kills the server, frozen or not, and removes its files.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.child.Kill()
	s.release()
}

func (s *Server) release() {
	_ = os.RemoveAll(s.dir)
	s.port.release()
}

func (s *Server) live() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.child.live()
}
