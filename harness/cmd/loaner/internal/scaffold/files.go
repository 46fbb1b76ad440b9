package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"text/template"

	"github.com/loaner/loaner/sandbox"
)

// The names that a new project gets.
const (
	PolicyFile       = "loaner.yaml"
	TestFile         = "loaner_test.go"
	PasswordVariable = "QA_PASSWORD"

	passwordReference = "${" + PasswordVariable + "}"
)

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(template.New("").
	Funcs(template.FuncMap{"goString": strconv.Quote, "quote": quote, "list": list}).
	ParseFS(templateFiles, "templates/*"))

// Project is what was found out about an application.
type Project struct {
	BaseURL string
	Start   string // the path of the page that the first test opens
	// Account is the name that the application shows, and LoginName the one that logs in, if that is another.
	Account, LoginName string
	// Origins and Assets are the other origins that the user named.
	Origins, Assets []string
	Identity        sandbox.Probe
	Login           sandbox.Login
	// Drop holds patterns for the writes that the start page makes by itself, and Pass those for the calls that it loads
	// with or asks who is logged in by. Those that a login may depend on, or that are too wide, are Undecided.
	Pass, Drop, Undecided []string
	// Elsewhere holds the other origins that the start page asks for.
	Elsewhere []string
	// Database is nil unless the user named one.
	Database *Database
	// Files holds the folders that the application writes to.
	Files []string
	// Gap says why the identity is not known, and is nil if it is.
	Gap error

	repaired *sandbox.Policy // the unfinished policy that a person has worked on
}

// CheckFree reports a file of the user's in dir that Write would have to replace.
func CheckFree(dir string) error {
	if isUntouched(dir) || isRepaired(dir) {
		return nil
	}
	for _, name := range []string{PolicyFile, FirstTest(dir)} {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return fmt.Errorf("%s exists already: move it away, or run this in another folder",
				filepath.Join(dir, name))
		}
	}
	return nil
}

// Write creates the policy and the first test in dir. It replaces nothing but its own policy with gaps, and of one
// that a person has worked on, only the gap.
func (p Project) Write(dir string) error {
	if err := CheckFree(dir); err != nil {
		return err
	}
	if isRepaired(dir) {
		return p.complete(dir)
	}
	names := []string{PolicyFile, FirstTest(dir)}
	if isUntouched(dir) {
		if err := os.Remove(filepath.Join(dir, PolicyFile)); err != nil {
			return err
		}
		if _, err := os.Lstat(filepath.Join(dir, names[1])); err == nil {
			names = names[:1]
		}
	}
	data := struct {
		Project
		Package string
	}{p, packageIn(dir)}
	for _, name := range names {
		var text bytes.Buffer
		if err := templates.ExecuteTemplate(&text, templateOf(name), data); err != nil {
			return err
		}
		if name == PolicyFile && p.Gap != nil {
			text = *bytes.NewBufferString(seal(text.Bytes()) + text.String())
		}
		if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755); err != nil {
			return err
		}
		path := filepath.Join(dir, name)
		//nolint:gosec // source files, with no secret
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			return err
		}
		_, err = text.WriteTo(file)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// InModule reports whether dir belongs to a Go module.
func InModule(dir string) bool { return existsFrom(dir, "go.mod") }

// existsFrom reports whether dir, or a folder above it, has the file.
func existsFrom(dir, file string) bool {
	for dir, _ = filepath.Abs(dir); ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, file)); err == nil || dir == filepath.Dir(dir) {
			return err == nil
		}
	}
}

// quote writes text so that the policy reads it as text, and not as a variable. The password's variable is meant as
// one.
func quote(text string) string {
	if text == passwordReference {
		return strconv.Quote(text)
	}
	return strconv.Quote(strings.ReplaceAll(text, "${", "$${"))
}

func list(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = quote(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// packageIn returns the name of a test package that can stand beside the Go files in dir.
func packageIn(dir string) string {
	entries, _ := os.ReadDir(dir) // creating the files reports a folder that cannot be used
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".go" {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.PackageClauseOnly); err == nil {
			return strings.TrimSuffix(file.Name.Name, "_test") + "_test"
		}
	}
	return "e2e_test"
}
