//go:build recipes && linux

package fencing

import (
	"database/sql"
	_ "embed"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	_ "github.com/lib/pq"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

//go:embed schema.sql
var schema string

// startPostgres starts a server of the test's own, which listens only on a unix socket, and returns how to reach it.
func startPostgres(t *testing.T) (source string) {
	// Not t.TempDir, whose parent only we may enter.
	dir, err := os.MkdirTemp("", "postgres")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	owner := ownerOf(t, dir)
	program := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(postgresProgram(t, name), args...)
		cmd.Dir = dir
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: owner, Pdeathsig: syscall.SIGQUIT}
		return cmd
	}

	output, err := program("initdb", "-D", "data", "-U", "test", "--auth=trust", "--no-sync", "--no-locale").CombinedOutput()
	require.NoError(t, err, "%s", output)
	server := program("postgres", "-D", "data", "-k", dir, "-p", "5432", "-c", "listen_addresses=", "-c", "fsync=off")
	server.Stderr = t.Output()
	child, err := redistest.StartChild(server)
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGQUIT) // the quickest end that leaves no shared memory behind
		_ = child.Wait()
	})

	source = "host=" + dir + " port=5432 user=test dbname=postgres sslmode=disable"
	db := connect(t, source)
	require.Eventually(t, func() bool { return db.Ping() == nil }, patience, 20*time.Millisecond)
	_, err = db.Exec(schema)
	require.NoError(t, err)
	return source
}

// ownerOf gives dir to the user that is to run the server, since PostgreSQL refuses to run as root. It is nil for ourselves.
func ownerOf(t *testing.T, dir string) *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	require.NoError(t, err)
	uid, err := strconv.Atoi(nobody.Uid)
	require.NoError(t, err)
	gid, err := strconv.Atoi(nobody.Gid)
	require.NoError(t, err)
	require.NoError(t, os.Chown(dir, uid, gid))
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

// postgresProgram also looks where Debian keeps the server's programs, which is not on $PATH.
func postgresProgram(t *testing.T, name string) string {
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name) // the pattern is sound
	require.NotEmpty(t, found, "this test needs PostgreSQL (Debian: apt-get install postgresql)")
	return found[0]
}

func connect(t *testing.T, source string) *sql.DB {
	db, err := sql.Open("postgres", source)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}
