//go:build unix

package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// standardFiles has a program that we start share our standard input, output and error.
var standardFiles = []uintptr{0, 1, 2}

// keepOnExec has the programs that we start inherit the file, under the number that it has here.
func keepOnExec(file *os.File) error {
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETFD, 0)
	return err
}

// lookPath follows $PATH as a shell does, even into the current directory.
func lookPath(name string) (string, error) {
	path, err := exec.LookPath(name)
	if errors.Is(err, exec.ErrDot) {
		return path, nil
	}
	return path, err
}

// readHead returns as much of a program as the kernel reads to tell its kind, or nothing if we may not read it.
func readHead(path string) []byte {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	head, _ := io.ReadAll(io.LimitReader(file, 256))
	return head
}

// shebang finds a script's interpreter. Exactly one of its two groups matches.
var shebang = regexp.MustCompile(`^#![ \t]*(?:` +
	`/\S*/env[ \t]+([^-=\s][^= \t\n]*)[ \t]*\n` + // the one name that env is to look for
	`|(/[^ \t\n]+)[ \t\n])`) // or else a path

// checkCommand finds a missing program or interpreter before the wait. If an interpreter were
// found missing only at the start, the kernel would blame the script, and a failure of env would
// pass for a job that ran.
func checkCommand(name string) error {
	path, err := lookPath(name)
	if err != nil {
		return err
	}
	found := shebang.FindSubmatch(readHead(path))
	if found == nil {
		return nil
	}
	interpreter := string(found[1]) + string(found[2])
	_, err = lookPath(interpreter)
	switch {
	case err == nil:
		return nil
	case strings.HasSuffix(interpreter, "\r"):
		return fmt.Errorf("%q has Windows line ends (CRLF), which hide its interpreter: %w", path, exec.ErrNotFound)
	}
	return fmt.Errorf("the interpreter of %q: %w", path, err)
}

// startCommand starts the command as our child. As execvp(3) does, it gives a text file with no "#!" to the shell.
func startCommand(command, environment []string) (pid int, _ error) {
	path, err := lookPath(command[0])
	if err != nil {
		return 0, err
	}
	attributes := &syscall.ProcAttr{Env: environment, Files: standardFiles, Sys: diesWithParent()}
	pid, err = syscall.ForkExec(path, command, attributes)
	if errors.Is(err, syscall.ENOEXEC) && !isBinary(path) {
		shellArgs := slices.Concat([]string{"sh", "--", path}, command[1:])
		pid, err = syscall.ForkExec("/bin/sh", shellArgs, attributes)
	}
	if err != nil {
		return 0, &exec.Error{Name: path, Err: err}
	}
	return pid, nil
}

// isBinary reports whether the file's first line has a NUL, which no script's has.
func isBinary(path string) bool {
	firstLine, _, _ := bytes.Cut(readHead(path), []byte("\n"))
	return slices.Contains(firstLine, 0)
}
