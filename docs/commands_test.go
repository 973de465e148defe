package docs_test

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// checkCommands is for commands that no test can run as they stand, such as the one that runs
// the tests. It checks that each package, step, verb and flag in them exists.
func checkCommands(lines []string) error {
	script := strings.ReplaceAll(strings.Join(lines, "\n"), "\\\n", " ")
	for line := range strings.Lines(script) {
		command, _, _ := strings.Cut(line, "#")
		if err := checkCommand(strings.Fields(command)); err != nil {
			return fmt.Errorf("%s: %w", strings.TrimSpace(command), err)
		}
	}
	return nil
}

func checkCommand(words []string) error {
	startsWith := func(prefix ...string) bool {
		return len(words) >= len(prefix) && slices.Equal(words[:len(prefix)], prefix)
	}
	switch {
	case len(words) == 0:
		return nil
	case startsWith("export"), startsWith("git", "config"), startsWith("go", "mod"), startsWith("go", "get"):
		return checkModule(words)
	case startsWith("go", "-C") && len(words) > 3:
		return checkGo(words[2], words[4:])
	case startsWith("go") && len(words) > 1:
		return checkGo(".", words[2:])
	case startsWith("bash", ".ci/run"):
		return checkSteps(words[2:])
	case startsWith("actorlock") && len(words) > 1:
		return checkActorlock(words[1:])
	}
	return fmt.Errorf("%s is not a command that this test knows", words[0])
}

func checkModule(words []string) error {
	module := strings.Fields(read("go.mod"))[1]
	for _, word := range words {
		if strings.Contains(word, "github.com/") && !strings.Contains(word, module) {
			return fmt.Errorf("%s is another module than %s", word, module)
		}
	}
	return nil
}

// goFlags are the flags of the go command itself that the pages may use.
var goFlags = []string{"all", "bench", "count", "h", "race", "run", "short", "tags", "timeout", "v"}

// checkGo takes the arguments after the verb, of a go command that runs in dir.
func checkGo(dir string, args []string) error {
	var source string
	for _, arg := range args {
		if !strings.HasPrefix(arg, ".") || strings.HasPrefix(arg, "..") {
			continue
		}
		source = readAll(path.Join(dir, strings.TrimSuffix(arg, "..."), "*.go"))
		if source == "" {
			return fmt.Errorf("there is no package %s", arg)
		}
	}
	for _, name := range flagNames(args) {
		if !slices.Contains(goFlags, name) && !strings.Contains(source, `"`+name+`", `) {
			return fmt.Errorf("there is no flag -%s", name)
		}
	}
	return nil
}

func checkSteps(steps []string) error {
	for _, step := range steps {
		if !strings.Contains(read(".ci/run"), "step_"+step+"()") {
			return fmt.Errorf("there is no step %s", step)
		}
	}
	return nil
}

func checkActorlock(args []string) error {
	usage := read("cmd/actorlock/usage.txt")
	if verb := args[0]; !strings.HasPrefix(verb, "-") && !strings.Contains(usage, "actorlock "+verb+" ") {
		return fmt.Errorf("there is no verb %s", verb)
	}
	for _, name := range flagNames(args) {
		if name != "h" && !regexp.MustCompile(`(?m)^ +-`+regexp.QuoteMeta(name)+`\s`).MatchString(usage) {
			return fmt.Errorf("there is no flag -%s", name)
		}
	}
	return nil
}

// flagNames returns the names of the flags that come before any "--".
func flagNames(args []string) []string {
	var names []string
	for _, arg := range args {
		if arg == "--" {
			break
		}
		if flag, ok := strings.CutPrefix(arg, "-"); ok {
			name, _, _ := strings.Cut(flag, "=")
			names = append(names, name)
		}
	}
	return names
}
