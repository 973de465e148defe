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
)

// lookPath follows $PATH as a shell does, even into the current directory.
func lookPath(name string) (string, error) {
	path, err := exec.LookPath(name)
	if errors.Is(err, exec.ErrDot) {
		return path, nil
	}
	return path, err
}

// head returns as much of a program as the kernel reads, or nothing if we may not read it.
func head(path string) []byte {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	start, _ := io.ReadAll(io.LimitReader(file, 256))
	return start
}

// shebang finds a script's interpreter: the one that env is to look for, or else a path.
var shebang = regexp.MustCompile(`^#![ \t]*(?:/\S*/env[ \t]+([^-=\s][^= \t\n]*)[ \t]*\n|(/[^ \t\n]+)[ \t\n])`)

// checkCommand finds a mistake without waiting for the lock. For a missing
// interpreter the kernel would blame the script, and env would pass for a job that ran.
func checkCommand(name string) error {
	path, err := lookPath(name)
	if err != nil {
		return err
	}
	found := shebang.FindSubmatch(head(path))
	if found == nil {
		return nil
	}
	interpreter := string(found[1]) + string(found[2])
	switch _, err = lookPath(interpreter); {
	case err == nil:
		return nil
	case strings.HasSuffix(interpreter, "\r"):
		return fmt.Errorf("%q has Windows line ends (CRLF), which hide its interpreter: %w", path, exec.ErrNotFound)
	}
	return fmt.Errorf("the interpreter of %q: %w", path, err)
}

// startCommand gives a text file with no "#!" to the shell, as execvp(3) does.
func startCommand(command, environment []string) (pid int, _ error) {
	path, err := lookPath(command[0])
	if err != nil {
		return 0, err
	}
	attributes := &syscall.ProcAttr{Env: environment, Files: []uintptr{0, 1, 2}, Sys: diesWithParent()}
	pid, err = syscall.ForkExec(path, command, attributes)
	if firstLine, _, _ := bytes.Cut(head(path), []byte("\n")); errors.Is(err, syscall.ENOEXEC) && !slices.Contains(firstLine, 0) {
		pid, err = syscall.ForkExec("/bin/sh", slices.Concat([]string{"sh", "--", path}, command[1:]), attributes)
	}
	if err != nil {
		return 0, &exec.Error{Name: path, Err: err}
	}
	return pid, nil
}
