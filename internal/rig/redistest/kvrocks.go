package redistest

import (
	"errors"
	"os"
	"os/exec"
	"testing"
)

const kvrocksVariable = "ACTORLOCK_KVROCKS"

// NewKvrocks starts the Kvrocks that $ACTORLOCK_KVROCKS names, and returns its URL. It skips
// the test if that variable is not set.
func NewKvrocks(t testing.TB) (url string) {
	t.Helper()
	kvrocks := os.Getenv(kvrocksVariable)
	if kvrocks == "" {
		t.Skipf("set %s to the path of a Kvrocks binary", kvrocksVariable)
	}
	for range portTries {
		port, err := reservePort()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(port.release)
		cmd := exec.Command(kvrocks, "--bind", host, "--port", port.number, "--dir", t.TempDir(), "--log-dir", "stdout")
		child, err := startListening(cmd)
		if errors.Is(err, errPortTaken) {
			continue
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(child.Kill)
		return "redis://" + port.addr()
	}
	t.Fatal(errPortTaken)
	return ""
}
