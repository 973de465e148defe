// Package purity fails a package of decisions that could do I/O, read a clock or wait.
package purity

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Module begins the import path of each of our packages.
const Module = "github.com/actorlock/actorlock/"

// Imports has the packages that may be imported, by path.
type Imports map[string]Names

// Names says what may be used of a package. The zero value allows all of it.
type Names struct {
	Only   []string // for one that can do I/O or read a clock
	Except []string // for one that is harmless but for these
}

// Check reads the package in the working directory, without its tests.
func Check(t *testing.T, allowed Imports) {
	t.Helper()
	names, err := filepath.Glob("*.go")
	require.NoError(t, err)
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") })
	require.NotEmpty(t, names)

	byName := map[string]Names{}
	for importPath, usable := range allowed {
		byName[path.Base(importPath)] = usable
	}
	files := token.NewFileSet()
	for _, name := range names {
		file, err := parser.ParseFile(files, name, nil, 0)
		require.NoError(t, err)
		ast.Inspect(file, func(node ast.Node) bool {
			switch n := node.(type) {
			case *ast.ImportSpec:
				assert.Contains(t, allowed, strings.Trim(n.Path.Value, `"`), name)
				assert.Nil(t, n.Name, "%s renames an import", name)
			case *ast.GoStmt, *ast.ChanType, *ast.SendStmt, *ast.SelectStmt:
				t.Errorf("%v: a goroutine or a channel", files.Position(n.Pos()))
			case *ast.SelectorExpr:
				if pkg, ok := n.X.(*ast.Ident); ok && !byName[pkg.Name].allow(n.Sel.Name) {
					t.Errorf("%v: %s.%s is not allowed", files.Position(n.Pos()), pkg.Name, n.Sel.Name)
				}
			}
			return true
		})
	}
}

func (n Names) allow(name string) bool {
	return (n.Only == nil || slices.Contains(n.Only, name)) && !slices.Contains(n.Except, name)
}
