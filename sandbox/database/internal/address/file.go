package address

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
)

// parseFile reads what follows the scheme of an SQLite URL.
func parseFile(text, dir string) (*Address, error) {
	path, query, _ := strings.Cut(text, "?")
	parameters, err := url.ParseQuery(query)
	if err != nil {
		return nil, errInvalid
	}
	for name, values := range parameters {
		word, _, _ := strings.Cut(values[0], "(")
		if guess.AboutSecurity(name) || name == "_pragma" && word == "key" {
			return nil, errors.New("it has a parameter for a key or a login, and Loaner opens only plain SQLite files")
		}
	}
	if strings.Contains(path, "%kernel.environment%") && os.Getenv("APP_ENV") == "" {
		return nil, errors.New("it names Symfony's environment; export APP_ENV, or write the file's name out")
	}
	root, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	path = strings.NewReplacer("/%kernel.project_dir%", root, "%kernel.project_dir%", root,
		"%kernel.environment%", os.Getenv("APP_ENV")).Replace(path)
	path, slashes := strings.CutPrefix(path, "//")
	if inner, ok := strings.CutPrefix(path, "/file:"); ok { // SQLAlchemy's way to pass SQLite a URI
		path = inner
	}
	if strings.Trim(path, "/") == "" || strings.HasSuffix(path, ":memory:") || parameters.Get("mode") == "memory" {
		return nil, errors.New("give the path of the application's SQLite file, such as file:db.sqlite3")
	}
	file, err := findFile(path, root, slashes)
	return &Address{Engine: SQLite, Database: file}, err
}

// findFile takes a path as it stands if there is such a file, and otherwise as the frameworks that differ read it.
// After three slashes, Django and SQLAlchemy see a relative path. Prisma and Flask start in a folder of their own.
func findFile(path, root string, slashes bool) (string, error) {
	plain := within(root, path)
	if isFile(plain) {
		return plain, nil
	}
	if unescaped, err := url.PathUnescape(path); err == nil {
		path = unescaped
	}
	readings := []string{within(root, path)}
	if slashes {
		path = strings.TrimPrefix(path, "/")
	}
	for _, folder := range []string{"", "prisma", "instance"} {
		readings = append(readings, within(filepath.Join(root, folder), path))
	}
	readings = slices.Compact(slices.DeleteFunc(readings, func(file string) bool { return !isFile(file) }))
	if len(readings) > 1 {
		return "", fmt.Errorf("it may mean %s; give the whole path", strings.Join(readings, " or "))
	}
	return append(readings, plain)[0], nil
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}
