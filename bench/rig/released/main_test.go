//go:build released

package released_test

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// A version is one build of the peer.
type version string

const (
	old     version = "released"
	current version = "current"
)

var versions = []version{old, current}

// workDir has the peers, and the released commit's files.
var workDir string

func (v version) binary() string { return filepath.Join(workDir, string(v)) }

func releasedTree() string { return filepath.Join(workDir, "tree") }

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
	if err := execute(".", "bash", "../../../.ci/unpack-released", releasedTree()); err != nil {
		return err
	}
	// Without a bench module of its own, the tree's main module has this package under the same path.
	if err := os.RemoveAll(filepath.Join(releasedTree(), "bench")); err != nil {
		return err
	}
	copied := filepath.Join(releasedTree(), "bench/rig/released")
	if err := os.CopyFS(copied, os.DirFS(".")); err != nil {
		return err
	}
	for v, dir := range map[version]string{old: copied, current: "."} {
		// With -trimpath the build cache knows the released tree again, wherever it is unpacked.
		if err := execute(dir, "go", "build", "-trimpath", "-o", v.binary(), "./peer"); err != nil {
			return err
		}
	}
	return nil
}

func execute(dir, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", cmd, err, output)
	}
	return nil
}
