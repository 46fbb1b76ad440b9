package policy

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/internal/pattern"
)

// Then is what makes the application forget what it cached: a request, or else a command for the shell.
type Then struct {
	// Key is where the policy has it.
	Key  string
	Verb string
	URL  *url.URL

	Command, Dir string
}

// dir is where the policy's relative paths start.
func (a *Rules) dir() string {
	dir := "."
	if a.Source != nil {
		dir = filepath.Dir(a.Source.File)
	}
	absolute, _ := filepath.Abs(dir) // which fails only without a working directory
	return absolute
}

// Relative returns a path as the policy would write it.
func (a *Rules) Relative(path string) string {
	if relative, err := filepath.Rel(a.dir(), path); err == nil && len(relative) < len(path) {
		return relative
	}
	return path
}

// Settle returns how long the policy says to wait for late writes, or zero.
func (a *Rules) Settle() time.Duration {
	if a.Database == nil {
		return 0
	}
	return a.Database.Settle
}

// Exclusive reports whether a writing test has the application's data to itself.
func (a *Rules) Exclusive() bool {
	return a.Database == nil || a.Database.Private && !a.Database.Parallel
}

// SQLiteFile returns the name of the database's file, without its folder. For a server, it names no file.
func (a *Rules) SQLiteFile() string {
	if a.Database == nil {
		return ""
	}
	address, _, _ := strings.Cut(filepath.ToSlash(strings.TrimSpace(a.Policy.Database.URL)), "?")
	if !strings.Contains(address, "file:") && !strings.Contains(address, "sqlite") && strings.Contains(address, "://") {
		return ""
	}
	name := address[strings.LastIndexAny(address, ":/")+1:]
	plain, _ := url.PathUnescape(name)
	return cmp.Or(plain, name)
}

func (c *compiler) folders(dir string, files []string) (folders []string) {
	if files == nil && c.source.Has("files") {
		c.fail("files", "it is empty; list the folders that the application writes to, or write `files: []`")
	}
	for i, path := range files {
		at := fmt.Sprint("files.", i)
		if strings.TrimSpace(path) == "" {
			c.fail(at, "write a folder's path")
			continue
		}
		if path = filepath.Clean(strings.TrimSpace(path)); !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		for _, other := range folders {
			if within(path, other) || within(other, path) {
				c.fail(at, "%s and %s overlap; list only the outer one", other, path)
			}
		}
		if within(dir, path) && c.source != nil {
			c.fail(at, "%s holds the policy, and so the tests and what they write; list the application's folders in it", path)
		}
		folders = append(folders, path)
	}
	slices.Sort(folders) // the order in which they are locked
	return folders
}

func within(path, folder string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

func (c *compiler) then(a *pattern.App, p *Policy) *Then {
	then, text := &Then{Key: "then"}, strings.TrimSpace(p.Then)
	if p.Database != nil && p.Database.Then != "" {
		if text != "" {
			c.fail("then", "database.then is the same thing; keep one of them")
		}
		then.Key, text = "database.then", strings.TrimSpace(p.Database.Then)
	}
	if text == "" {
		return nil
	}
	first, address, _ := strings.Cut(text, " ")
	verb, address := strings.ToUpper(first), strings.TrimSpace(address)
	known := slices.Contains([]string{"GET", "POST", "PUT", "PATCH", "DELETE", "PURGE"}, verb)
	// A mistyped verb, or a URL without one, is no command.
	if _, err := os.Stat(first); !known && !looksLikeAVerb.MatchString(first) && (first[0] != '/' || err == nil) {
		then.Command, then.Dir = text, (&Rules{Source: c.source}).dir()
		return then
	}
	u, err := a.Resolve(address)
	if !known || address == "" || strings.Contains(address, " ") || err != nil || !a.Contains(u) {
		c.fail(then.Key, `write a verb and a URL of the application, such as "POST /internal/clear-cache", or a command`)
	}
	then.Verb, then.URL = verb, u
	return then
}

var looksLikeAVerb = regexp.MustCompile(`^(?:[A-Z]+$|https?:)`)
