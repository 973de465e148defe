// Package peer builds the Java worker through which the benchmark measures Redisson.
package peer

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/actorlock/actorlock/bench/rig/redisson"
)

// Version is the Redisson release that the worker runs.
const Version = "4.8.0"

//go:embed Worker.java
var source []byte

// Build compiles the worker into dir, and returns the command line that starts it.
func Build(dir string) ([]string, error) {
	classpath, err := redisson.Classpath(Version)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "Worker.java")
	if err := os.WriteFile(path, source, 0o600); err != nil {
		return nil, err
	}
	if out, err := exec.Command("javac", "-cp", classpath, "-d", dir, path).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compile the Redisson worker, which needs a JDK, 17 or later: %w\n%s", err, out)
	}
	return []string{
		"java", "-cp", dir + string(os.PathListSeparator) + classpath,
		"-Xlog:disable", "-Xlog:all=warning:stderr", // standard output is for the driver
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-Dorg.slf4j.simpleLogger.log.org.redisson.renewal.ReadLockTask=off", // it logs a stack for each timer that a shutdown cuts off
		"Worker",
	}, nil
}
