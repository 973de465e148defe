package lock

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/actorlock/actorlock/"

// allowed has the packages that the decisions may import. Of one that can do I/O or
// read a clock, it lists all that they may use.
var allowed = map[string][]string{
	"cmp": nil, "errors": nil, "math": nil, "slices": nil, module + "internal/errs": nil, module + "internal/store": nil,
	"fmt":  {"Errorf"},
	"time": {"Time", "Duration", "Microsecond", "Millisecond", "Second"},
}

func TestTheDecisionsCannotDoIOOrWait(t *testing.T) {
	names, err := filepath.Glob("*.go")
	require.NoError(t, err)
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") })
	require.NotEmpty(t, names)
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
				if pkg, ok := n.X.(*ast.Ident); ok && allowed[pkg.Name] != nil {
					assert.Contains(t, allowed[pkg.Name], n.Sel.Name, files.Position(n.Pos()).String())
				} else if ok && pkg.Name == "store" {
					assert.NotContains(t, []string{"Store", "Sender", "Pending", "NewProcessID"}, n.Sel.Name, files.Position(n.Pos()).String())
				}
			}
			return true
		})
	}
}
