//go:build released

package released_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A version is one build of the peer: that of a released commit, by its short hash, or the current one.
type version string

const (
	current version = "current"
	// format1 is the first release. It has no shares, notes, transfers or notices.
	format1 version = "899554c"
	// format2 has no pools, no Watch and no Parties. It breaks a lock by deleting it.
	format2 version = "17b01e8"
)

// hasFormat3 reports whether v has pools, marks a stake that it breaks, and keeps a transfer's note.
func (v version) hasFormat3() bool { return v != format1 && v != format2 }

var (
	releases []version
	workDir  string // has the peers, and the released commits' files
)

func (v version) binary() string { return filepath.Join(workDir, string(v)) }

func (v version) tree() string { return v.binary() + "-tree" }

func TestMain(m *testing.M) {
	var err error
	if workDir, err = os.MkdirTemp("", "released-"); err != nil {
		log.Fatal(err)
	}
	status := 1
	if err := buildPeers(); err != nil {
		log.Print(err)
	} else {
		status = m.Run()
	}
	_ = os.RemoveAll(workDir)
	os.Exit(status)
}

func buildPeers() error {
	commits, err := os.ReadFile("../../../.ci/releases")
	if err != nil {
		return err
	}
	for commit := range strings.FieldsSeq(string(commits)) {
		v := version(commit[:len(format1)])
		releases = append(releases, v)
		copied := filepath.Join(v.tree(), "bench/rig/released")
		if err := errors.Join(
			execute(".", "bash", "../../../.ci/unpack-released", commit, v.tree()),
			// Without a bench module of its own, the tree's main module has this package under the same path.
			os.RemoveAll(filepath.Join(v.tree(), "bench")),
			os.CopyFS(copied, os.DirFS(".")),
			v.build(copied),
		); err != nil {
			return err
		}
	}
	return current.build(".")
}

func (v version) build(dir string) error {
	tags := "-tags="
	switch v {
	case format1:
		tags += "format1"
	case format2:
		tags += "format2"
	}
	// With -trimpath the build cache knows a released tree again, wherever it is unpacked.
	return execute(dir, "go", "build", "-trimpath", tags, "-o", v.binary(), "./peer")
}

func execute(dir, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", cmd, err, output)
	}
	return nil
}
