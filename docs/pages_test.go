// These tests keep the README and the pages in this folder true to the code.
// testing.md says what a writer of a page must do.
package docs_test

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// repository is the root, from which all paths here start.
var repository = os.DirFS("..")

// A page is one Markdown file, split into its prose and its fenced blocks.
type page struct {
	path   string
	prose  []string
	blocks []block
}

// A block is what stands between two fences.
type block struct {
	page     string   // the path of its page
	line     int      // the number of the line with the opening fence
	language string   // the word after that fence
	marker   string   // the text of the comment on the line before, if there is one
	lines    []string // its content
}

var comment = regexp.MustCompile(`^<!-- (.*) -->$`)

func parsePage(path, text string) page {
	p := page{path: path}
	var open *block
	var previous string
	for i, line := range strings.Split(text, "\n") {
		language, isFence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case isFence && open == nil:
			open = &block{page: path, line: i + 1, language: language}
			if found := comment.FindStringSubmatch(strings.TrimSpace(previous)); found != nil {
				open.marker = found[1]
			}
		case isFence:
			p.blocks = append(p.blocks, *open)
			open = nil
		case open != nil:
			open.lines = append(open.lines, line)
		default:
			p.prose = append(p.prose, line)
		}
		previous = line
	}
	return p
}

func pages(t *testing.T) []page {
	t.Helper()
	var all []page
	for _, path := range append(glob("*.md"), glob("docs/*.md")...) {
		all = append(all, parsePage(path, read(path)))
	}
	require.NotEmpty(t, all)
	return all
}

// read returns "" for a file that is not there.
func read(path string) string {
	content, _ := fs.ReadFile(repository, path)
	return string(content)
}

// readAll joins the files that match the pattern.
func readAll(pattern string) string {
	var all strings.Builder
	for _, path := range glob(pattern) {
		all.WriteString(read(path))
	}
	return all.String()
}

// glob finds nothing for a malformed pattern.
func glob(pattern string) []string {
	paths, _ := fs.Glob(repository, pattern)
	return paths
}
