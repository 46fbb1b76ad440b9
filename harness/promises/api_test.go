package promises

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var checkout = flag.String("record", "", "write the api.txt of the release that is checked out in this `folder`, named after it")

const module = "github.com/loaner/loaner/"

var packages = []string{"harness", "fixtures", "sandbox", "provider", "provider/bridge"}

// api lists the declarations of a checkout that shown picks, and the members of the types that those lead to.
type api struct {
	shown func(qualifier, name string) bool
	lines map[string]bool
	seen  map[types.Type]bool
}

func listAPI(t *testing.T, dir string, shown func(qualifier, name string) bool) []string {
	list := exec.Command("go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", "./fixtures")
	list.Dir = dir
	output, err := list.Output()
	require.NoError(t, err)
	exports := map[string]string{}
	for line := range strings.Lines(string(output)) {
		name, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[name] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(name string) (io.ReadCloser, error) {
		return os.Open(exports[name])
	})
	a := &api{shown: shown, lines: map[string]bool{}, seen: map[types.Type]bool{}}
	for _, name := range packages {
		pkg, err := compiled.Import(module + name)
		require.NoError(t, err)
		for _, member := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(member); object.Exported() && shown(path.Base(name), member) {
				a.add(path.Base(name), object)
			}
		}
	}
	return slices.Sorted(maps.Keys(a.lines))
}

// add names a type without its package, since it may move behind an alias, and a function without its parameters' names.
func (a *api) add(owner string, object types.Object) {
	a.lines[owner+"."+object.Name()+" "+a.spell(object.Type())] = true
}

func (a *api) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Pointer:
		return "*" + a.spell(t.Elem())
	case *types.Slice:
		return "[]" + a.spell(t.Elem())
	case *types.Map:
		return "map[" + a.spell(t.Key()) + "]" + a.spell(t.Elem())
	case *types.Signature:
		return fmt.Sprintf("func(%s)%s (%s)", a.spell(t.Params()), map[bool]string{true: "..."}[t.Variadic()], a.spell(t.Results()))
	case *types.Tuple:
		var parts []string
		for v := range t.Variables() {
			parts = append(parts, a.spell(v.Type()))
		}
		return strings.Join(parts, ", ")
	case *types.Named:
		if pkg := t.Obj().Pkg(); pkg != nil && strings.HasPrefix(pkg.Path(), module) && !a.seen[t.Origin()] {
			a.seen[t.Origin()] = true
			a.addMembers(t.Origin())
		}
		return t.Obj().Name()
	default:
		return types.TypeString(t, func(*types.Package) string { return "" })
	}
}

// addMembers counts a field that stands for a key of the policy or the evidence as shown, and any method of an interface.
func (a *api) addMembers(t *types.Named) {
	owner := t.Obj().Name()
	if !t.Obj().Exported() || owner == "Browser" { // a provider only passes one on
		return
	}
	if fields, ok := t.Underlying().(*types.Struct); ok {
		for i := range fields.NumFields() {
			if field := fields.Field(i); field.Exported() && (fields.Tag(i) != "" || a.shown("", field.Name())) {
				a.add(owner, field)
			}
		}
	}
	var receiver types.Type = types.NewPointer(t)
	if types.IsInterface(t) {
		receiver = t
	}
	for method := range types.NewMethodSet(receiver).Methods() {
		own := method.Obj().Pkg() != nil && strings.HasPrefix(method.Obj().Pkg().Path(), module)
		if own && method.Obj().Exported() && (types.IsInterface(t) || a.shown("", method.Obj().Name())) {
			a.add(owner, method.Obj())
		}
	}
}

func TestWhatTheDocsShowedIsStillThere(t *testing.T) {
	if *checkout != "" {
		record(t, *checkout)
	}
	now := listAPI(t, "../..", func(string, string) bool { return true })
	var source strings.Builder
	require.NoError(t, filepath.WalkDir("../..", func(name string, entry os.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains([]string{".git", ".tools", "node_modules", "testdata"}, entry.Name()) {
			return filepath.SkipDir
		} else if strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") || strings.HasSuffix(name, ".js") {
			source.Write(read(t, name))
		}
		return err
	}))
	for _, release := range releases {
		for line := range strings.Lines(string(read(t, release+"/api.txt"))) {
			if line = strings.TrimSpace(line); variable.MatchString(line) {
				assert.True(t, strings.Contains(source.String(), line), "%s showed the variable %s", release, line)
			} else {
				assert.True(t, slices.Contains(now, line), "%s showed %s", release, line)
			}
		}
	}
}

var (
	code     = regexp.MustCompile("(?s)```.*?```|`[^`\n]+`")
	variable = regexp.MustCompile(`\bLOANER_[A-Z_]+\b`)
)

// record lists the Go names and the variables that a release's user docs show.
func record(t *testing.T, dir string) {
	pages, err := filepath.Glob(filepath.Join(dir, "docs", "*.md"))
	require.NoError(t, err)
	var shown string
	for _, page := range append(pages, filepath.Join(dir, "README.md")) {
		if filepath.Base(page) != "architecture.md" {
			shown += strings.Join(code.FindAllString(string(read(t, page)), -1), "\n")
		}
	}
	lines := listAPI(t, dir, func(qualifier, name string) bool {
		if qualifier != "" && qualifier != "harness" && qualifier != "fixtures" { // their tables leave it out
			name = qualifier + `\.` + name
		}
		return regexp.MustCompile(`\b` + name + `\b`).MatchString(shown)
	})
	lines = append(lines, slices.Compact(slices.Sorted(slices.Values(variable.FindAllString(shown, -1))))...)
	listing := filepath.Join("testdata", filepath.Base(dir), "api.txt")
	require.NoError(t, os.WriteFile(listing, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
}
