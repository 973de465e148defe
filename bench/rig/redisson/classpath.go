// Package redisson runs the real Redisson, for tests and benchmarks.
//
// Its tests prove that Go and Java share locks. They need Maven and a JDK, 17 or
// later, and so sit behind a build tag:
//
//	go -C bench test -tags redisson ./rig/redisson/
package redisson

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

//go:embed pom.xml
var pom []byte

// The plugin is pinned because Maven's default for it differs between installations.
const buildClasspath = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"

var release = regexp.MustCompile(`^\d+\.\d+\.\d+$`)

// Classpath returns the Java class path of a Redisson release, such as "4.8.0",
// with its dependencies and slf4j-simple, which logs to standard error.
//
// It runs mvn, which downloads whatever its local repository lacks.
func Classpath(version string) (string, error) {
	if !release.MatchString(version) {
		return "", fmt.Errorf("redisson: version %q is not of the form 4.8.0", version)
	}
	dir, err := os.MkdirTemp("", "redisson-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := os.WriteFile(filepath.Join(dir, "pom.xml"), pom, 0o600); err != nil {
		return "", err
	}

	result := filepath.Join(dir, "classpath")
	mvn := exec.Command("mvn", "--batch-mode", "--quiet", buildClasspath,
		"-Dredisson.version="+version, "-Dmdep.outputFile="+result)
	mvn.Dir = dir
	if output, err := mvn.CombinedOutput(); err != nil {
		return "", fmt.Errorf("redisson: resolve %s with Maven: %w\n%s", version, err, output)
	}
	classpath, err := os.ReadFile(result)
	return string(classpath), err
}
