package docs_test

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryBlockIsTested(t *testing.T) {
	for _, p := range pages(t) {
		for _, b := range p.blocks {
			assert.NoError(t, b.check(), "%s:%d", b.page, b.line)
		}
	}
}

func TestAnUntestedBlockIsFound(t *testing.T) {
	for _, c := range []struct{ marker, language, content, want string }{
		{"", "go", "m.Close(ctx)", "nothing tests"},
		{"from: nowhere_test.go", "go", "m.Close(ctx)", "no test runs"},
		{"from: .gitignore", "go", "m.Close(ctx)", "no test runs"},
		{"from: example_test.go", "go", "m.Shut(ctx)", "does not have"},
		{"from: example_test.go", "go", "package actorlock_test\nfunc Example() {", "does not have"},
		{"from: example_test.go", "go", "func Example() {\n// ...\npackage actorlock_test", "does not have"},
		{"run by: manager/acl_test.go TestNothing", "sh", "true", "has no"},
		{"run by: manager/acl_test.go TestSmallestACL", "sh", "true", "reads"},
		{"", "sh", "make", "not a command"},
		{"", "sh", "go run ./examples/nothing", "no package"},
		{"", "sh", "go -C bench run ./rig/torture -minutes 3", "no flag"},
		{"", "sh", "go get github.com/someone/else", "another module"},
		{"", "sh", "bash .ci/run lint dance", "no step"},
		{"", "sh", "actorlock dance", "no verb"},
		{"", "sh", "actorlock run -waits 1s job -- true", "no flag"},
	} {
		p := parsePage("docs/new.md", fmt.Sprintf("<!-- %s -->\n```%s\n%s\n```", c.marker, c.language, c.content))
		require.Len(t, p.blocks, 1)
		assert.ErrorContains(t, p.blocks[0].check(), c.want, c.content)
	}
}

func (b block) check() error {
	kind, target, _ := strings.Cut(b.marker, ": ")
	switch {
	case kind == "from":
		return b.checkCutFrom(target)
	case kind == "run by":
		file, test, _ := strings.Cut(target, " ")
		return b.checkRunBy(file, test)
	case b.language == "sh":
		return checkCommands(b.lines)
	case b.language == "text": // a drawing, or what a program printed
		return nil
	}
	return errors.New("nothing tests this block: put <!-- from: FILE --> or <!-- run by: FILE TEST --> before it")
}

func (b block) checkRunBy(file, test string) error {
	if !strings.Contains(read(file), "func "+test+"(") {
		return fmt.Errorf("%s has no %s", file, test)
	}
	if !strings.Contains(testsIn(path.Dir(file)), path.Base(b.page)) {
		return fmt.Errorf("no test beside %s reads %s", file, b.page)
	}
	return nil
}

func (b block) checkCutFrom(file string) error {
	if !isRun(file) {
		return fmt.Errorf("no test runs %s", file)
	}
	rest := normalize(strings.Split(read(file), "\n"))
	for _, piece := range pieces(normalize(b.lines)) {
		at := index(rest, piece)
		if at < 0 {
			return fmt.Errorf("%s does not have these lines, in this place:\n%s", file, strings.Join(piece, "\n"))
		}
		rest = rest[at+len(piece):]
	}
	return nil
}

// isRun reports whether file is a script of CI, or Go in a folder with tests, or is named by either.
func isRun(file string) bool {
	if read(file) == "" {
		return false
	}
	dir := path.Dir(file)
	tests := testsIn(strings.TrimSuffix(dir, "/testdata"))
	if path.Ext(file) == ".go" && tests != "" {
		return true
	}
	return dir == ".ci" || strings.Contains(tests+readAll(".ci/*"), path.Base(file))
}

func testsIn(dir string) string { return readAll(path.Join(dir, "*_test.go")) }

// normalize drops blank lines, indentation, and the spaces with which gofmt aligns comments.
func normalize(lines []string) []string {
	var kept []string
	for _, line := range lines {
		if words := strings.Fields(line); len(words) > 0 {
			kept = append(kept, strings.Join(words, " "))
		}
	}
	return kept
}

// pieces splits a block wherever it says that it has left something out.
func pieces(lines []string) [][]string {
	var all [][]string
	var piece []string
	for _, line := range lines {
		if slices.Contains([]string{"...", "// ...", "# ...", "-- ..."}, line) {
			all = append(all, piece)
			piece = nil
		} else {
			piece = append(piece, line)
		}
	}
	return append(all, piece)
}

// index returns where piece first stands in lines, or -1.
func index(lines, piece []string) int {
	for at := 0; at+len(piece) <= len(lines); at++ {
		if slices.Equal(lines[at:at+len(piece)], piece) {
			return at
		}
	}
	return -1
}
