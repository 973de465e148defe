//go:build unix

package redistest

import (
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestChildIsKilledEvenIfFrozen(t *testing.T) {
	t.Parallel()
	cmd := exec.Command("sleep", "600")
	child, err := StartChild(cmd)
	require.NoError(t, err)
	child.Freeze()
	require.False(t, child.live())
	child.Kill()
	require.False(t, child.State().Exited(), "it should have died of the signal")
}

func TestPipedChildCanBeReadAfterItHasEnded(t *testing.T) {
	t.Parallel()
	child, err := StartPipedChild(exec.Command("cat"))
	require.NoError(t, err)
	defer child.Close()
	_, err = io.WriteString(child.Input, "last words")
	require.NoError(t, err)
	require.NoError(t, child.Input.Close())
	require.NoError(t, child.Wait())
	output, err := io.ReadAll(child.Output)
	require.NoError(t, err)
	require.Equal(t, "last words", string(output))
}

func TestPipedChildThatCannotStartIsAnError(t *testing.T) {
	t.Parallel()
	_, err := StartPipedChild(exec.Command(t.TempDir() + "/missing"))
	require.ErrorIs(t, err, os.ErrNotExist)
}
