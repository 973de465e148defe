package manager_test

import (
	"flag"
	"log"
	"os"
	"testing"

	"github.com/actorlock/actorlock/internal/rig/leakcheck"
)

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		if err := playRole(role, os.Args[1], os.Args[2]); err != nil {
			log.Fatal(err)
		}
		return
	}
	// These tests mostly wait, so more can run at once than there are cores.
	if err := flag.Set("test.parallel", "32"); err != nil {
		log.Fatal(err)
	}
	leakcheck.Main(m)
}
