package main

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"
)

// confinedBy names a variable that makes this binary set up one of the confinements, and then become the program.
const confinedBy = "ACTORLOCK_TEST_CONFINED_BY"

const nobody = 65534

// The confinements are what a container or a service manager does before it starts a program.
var confinements = map[string]func() error{
	"container": func() error { return mountProc("") },
	"hidepid": func() error {
		return errors.Join(mountProc("hidepid=2"), syscall.Setgroups(nil), syscall.Setgid(nobody), syscall.Setuid(nobody))
	},
	"no subreaper": denySubreaper,
}

// Go runs this on one thread, which matters since a seccomp filter belongs to the thread.
func init() {
	name := os.Getenv(confinedBy)
	if name == "" {
		return
	}
	err := errors.Join(os.Unsetenv(confinedBy), confinements[name]())
	if err == nil {
		err = syscall.Exec("/proc/self/exe", os.Args, os.Environ())
	}
	panic(err)
}

// mountProc must be called only by the first process of a new PID namespace, in a new mount namespace.
func mountProc(options string) error {
	if os.Getpid() != 1 {
		return errors.New("this is process " + strconv.Itoa(os.Getpid()))
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	return unix.Mount("proc", "/proc", "proc", 0, options)
}

// denySubreaper has the kernel answer PR_SET_CHILD_SUBREAPER as qemu-user 7.2 does.
func denySubreaper() error {
	const load, ifEqual, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_RET
	firstArgument := uint32(16) // the offset of its lower half in struct seccomp_data
	if cpu.IsBigEndian {
		firstArgument += 4
	}
	filter := []unix.SockFilter{
		{Code: load, K: 0}, // the number of the call
		{Code: ifEqual, K: unix.SYS_PRCTL, Jf: 3},
		{Code: load, K: firstArgument},
		{Code: ifEqual, K: unix.PR_SET_CHILD_SUBREAPER, Jf: 1},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EINVAL)},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}

// startFirst runs a script under the lock "a", with the program as the first process of a PID namespace.
func (s *site) startFirst(confinement, script string) *running {
	cmd := s.program("run", "a", "--", "sh", "-c", script)
	cmd.Dir = "/"
	return s.launchFirst(confinement, cmd)
}

func (s *site) launchFirst(confinement string, cmd *exec.Cmd) *running {
	s.slow()
	namespaces := syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS}
	probe := exec.Command("true")
	probe.SysProcAttr = &namespaces
	err := probe.Run()
	if err != nil && (os.Geteuid() != 0 || os.Getenv("CI") != "true") {
		s.Skipf("this test needs the right to make namespaces: %v", err)
	}
	require.NoError(s, err)

	cmd.Env = append(cmd.Env, confinedBy+"="+confinement)
	cmd.SysProcAttr = &namespaces
	return s.launch(cmd)
}
