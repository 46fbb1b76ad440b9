package scaffold

import (
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/loaner/loaner/harness/internal/guess"
)

// Folders are looked for so far below a place where the application may live, among so many entries.
// A file that a row names is looked for at any depth.
const maxDepth, maxVisited = 3, 20_000

// FindFolders looks for the folders that a local application writes to. Nobody else may write there, so it finds none
// beside a shared database. Paths are relative to dir where that is shorter.
func (p *Project) FindFolders(start *url.URL, dir string) {
	host := start.Hostname()
	local := host == "localhost" || strings.HasSuffix(host, ".localhost") || net.ParseIP(host).IsLoopback()
	if p.Files = nil; !local || p.Database != nil && !p.Database.Private {
		return
	}
	dir, _ = filepath.Abs(dir) // which fails only without a working directory
	var homes, dataFolders, found, named []string
	if p.Database != nil {
		named = p.Database.FileNames
		if file := sqliteFile(p.Database.URL); file != "" {
			homes = append(homes, filepath.Dir(file))
		}
	}
	cwd, settings := serverOf(start.Port())
	for _, setting := range settings {
		if name, path, _ := strings.Cut(setting, "="); guess.Uploads.MatchString(name) && looksLikeAPath(cwd, path) {
			found = append(found, absolute(cwd, path))
		} else if guess.DataSetting.MatchString(name) && looksLikeAPath(cwd, path) {
			dataFolders = append(dataFolders, absolute(cwd, path))
		}
	}
	if own, _ := os.Getwd(); cwd != "" && (cwd != own || len(homes) == 0) {
		homes = append(homes, cwd)
	} else if len(homes) == 0 {
		homes = append(homes, dir) // a container may have this folder mounted
	}
	for _, home := range append(homes, dataFolders...) {
		found = append(found, foldersIn(home, named)...)
	}

	slices.Sort(found)
	var outer []string
	for _, path := range found {
		inside := func(folder string) bool { return within(path, folder) }
		if !within(dir, path) && !slices.ContainsFunc(outer, inside) {
			outer = append(outer, path)
		}
	}
	for _, path := range outer {
		if relative, err := filepath.Rel(dir, path); err == nil && len(relative) < len(path) {
			path = relative
		}
		p.Files = append(p.Files, filepath.ToSlash(path))
	}
}

func sqliteFile(address string) string {
	address, _, _ = strings.Cut(address, "?")
	for _, path := range []string{address[strings.Index(address, ":")+1:], address[strings.LastIndex(address, "//")+1:]} {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			file, _ := filepath.Abs(path)
			return file
		}
	}
	return ""
}

func absolute(base, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}

// looksLikeAPath tells a folder, which may be missing, from a setting such as STORAGE=local.
func looksLikeAPath(base, value string) bool {
	info, err := os.Stat(absolute(base, value))
	if err == nil {
		return value != "" && info.IsDir()
	}
	_, err = os.Stat(filepath.Dir(absolute(base, value)))
	return err == nil && strings.Contains(value, "/")
}

func within(path, folder string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

// foldersIn returns the folders under home that a framework's layout, its settings or their names show to hold uploads,
// and those that have a file which a row names.
func foldersIn(home string, named []string) (found []string) {
	if filepath.Base(home) == "pb_data" {
		home = filepath.Dir(home)
	}
	if holdsAnything(home) {
		return nil
	}
	bases := map[string]bool{}
	for _, name := range named {
		bases[filepath.Base(name)] = true
	}
	for mark, folders := range guess.Layouts {
		if _, err := os.Stat(filepath.Join(home, mark)); err == nil {
			for _, folder := range folders {
				found = append(found, filepath.Join(home, folder))
			}
		}
	}
	visited := 0
	_ = filepath.WalkDir(home, func(path string, d fs.DirEntry, err error) error { // what cannot be read is not found
		holdsOne := slices.ContainsFunc(found, func(folder string) bool { return within(folder, path) })
		switch visited++; {
		case err != nil || visited > maxVisited:
			return fs.SkipDir
		case !d.IsDir():
			if bases[d.Name()] && !slices.ContainsFunc(found, func(folder string) bool { return within(path, folder) }) {
				found = append(found, storeOf(path, home)...)
			}
			if strings.HasSuffix(path, ".py") && strings.Contains(path[len(home):], "settings") {
				text, _ := os.ReadFile(path)
				if match := guess.MediaRoot.FindSubmatch(text); match != nil {
					found = append(found, absolute(home, string(match[1])))
				}
			}
		case path == home:
		case guess.NotData.MatchString(d.Name()):
			return fs.SkipDir
		case strings.Count(path[len(home):], string(filepath.Separator)) > maxDepth:
			if len(bases) == 0 {
				return fs.SkipDir
			}
		case guess.Uploads.MatchString(d.Name()) && !holdsOne && !holdsSource(path):
			found = append(found, path)
			return fs.SkipDir
		}
		return nil
	})
	return found
}

// storeOf returns the folder under home that has a stored file, above those that only sort files by a date or an id.
func storeOf(file, home string) []string {
	folder := filepath.Dir(file)
	for filepath.Dir(folder) != home && folder != home && guess.Shard.MatchString(filepath.Base(folder)) {
		folder = filepath.Dir(folder)
	}
	if folder == home || holdsAnything(folder) || holdsSource(folder) || guess.Static.MatchString(filepath.Base(folder)) {
		return nil
	}
	return []string{folder}
}

func holdsAnything(folder string) bool {
	user, _ := os.UserHomeDir()
	return folder == user || folder == filepath.Dir(folder) || folder == os.TempDir()
}

func holdsSource(folder string) bool {
	entries, _ := os.ReadDir(folder)
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return guess.Source.MatchString(e.Name()) })
}
