package redisson

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestClasspathRefusesWhatIsNotARelease(t *testing.T) {
	for _, version := range []string{"", "4.8", "LATEST", "[4.0.0,)"} {
		_, err := Classpath(version)
		require.ErrorContains(t, err, "is not of the form")
	}
}
