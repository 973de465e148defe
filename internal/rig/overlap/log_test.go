package overlap

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLogShowsAnOverlap(t *testing.T) {
	for _, text := range []string{
		"enter go0 0\nenter java0 0\n",
		"enter go0 0\nleave go0 0\nenter java0 0\nenter java1 0\nleave java1 0\nleave java0 0\n",
	} {
		log := NewLog(t)
		require.NoError(t, os.WriteFile(string(log), []byte(text), 0o600))
		_, err := log.Visits()
		require.ErrorContains(t, err, "two holders at once")
	}
}
