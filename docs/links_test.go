package docs_test

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	link        = regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`)
	heading     = regexp.MustCompile(`^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	namedTest   = regexp.MustCompile("`((?:Example|Test)[A-Z_]\\w*)`")
)

// anchors returns what GitHub makes of the page's headings.
func (p page) anchors() []string {
	var anchors []string
	for _, line := range p.prose {
		if found := heading.FindStringSubmatch(line); found != nil {
			words := punctuation.ReplaceAllString(strings.ToLower(found[1]), "")
			anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
		}
	}
	return anchors
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, p := range pages(t) {
		for _, found := range link.FindAllStringSubmatch(strings.Join(p.prose, "\n"), -1) {
			file, anchor := found[1], found[2]
			if strings.Contains(file, "://") {
				continue
			}
			target := p.path
			if file != "" {
				target = path.Join(path.Dir(p.path), file)
			}
			_, err := fs.Stat(repository, target)
			assert.NoError(t, err, "%s links to %s", p.path, target)
			if anchor != "" && !slices.Contains(parsePage(target, read(target)).anchors(), anchor) {
				t.Errorf("%s links to %s#%s, and there is no such heading", p.path, target, anchor)
			}
		}
	}
}

func TestNamedExamplesAndTestsExist(t *testing.T) {
	var source strings.Builder
	require.NoError(t, fs.WalkDir(repository, ".", func(file string, entry fs.DirEntry, err error) error {
		if file == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if strings.HasSuffix(file, "_test.go") {
			source.WriteString(read(file))
		}
		return err
	}))
	for _, p := range pages(t) {
		for _, found := range namedTest.FindAllStringSubmatch(strings.Join(p.prose, "\n"), -1) {
			if !strings.Contains(source.String(), "func "+found[1]+"(") {
				t.Errorf("%s names %s, which does not exist", p.path, found[1])
			}
		}
	}
}
