package manager_test

import (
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
	leakcheck.Main(m)
}
