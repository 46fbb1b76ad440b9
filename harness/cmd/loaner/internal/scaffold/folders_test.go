package scaffold

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/database/testdata/dbtest"
)

func TestFindFolders(t *testing.T) {
	for name, c := range map[string]struct {
		database string
		files    []string
		want     []string
	}{
		"PocketBase, before any upload": {"pb_data/data.db", nil, []string{"../pb_data/storage", "../pb_migrations"}},
		"Django, before any upload":     {"db.sqlite3", []string{"shop/settings.py"}, []string{"../pictures"}},
		"Laravel":                       {"app.db", []string{"artisan", "storage/app/a.png", "storage/logs/x.log"}, []string{"../storage/app"}},
		"by name": {
			"app.db",
			[]string{"public/uploads/a.png", "data/user_files/b.pdf", "app/media/page.tsx", "node_modules/x/files/c.txt"},
			[]string{"../data/user_files", "../public/uploads"},
		},
	} {
		home := t.TempDir()
		for _, file := range append(c.files, c.database) {
			require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(home, file)), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(home, file), []byte(`MEDIA_ROOT = BASE_DIR / "pictures"`), 0o600))
		}
		p := Project{Database: &Database{URL: "file:" + filepath.Join(home, c.database), Private: true}}
		p.FindFolders(&url.URL{Host: "127.0.0.1:1"}, filepath.Join(home, "e2e"))
		require.Equal(t, c.want, p.Files, name)
		p.FindFolders(&url.URL{Host: "staging.example.com"}, filepath.Join(home, "e2e"))
		require.Empty(t, p.Files, "a folder here is not that application's")
	}
}

func TestAFolderIsFoundByTheFilesThatRowsName(t *testing.T) {
	db := dbtest.New(t, dbtest.SQLite)
	db.Run(`CREATE TABLE things (id INTEGER PRIMARY KEY, about TEXT);
		INSERT INTO things (about) VALUES ('2024/05/scan.pdf'), ('{"big": "cat.jpg"}'), ('logo.png'), ('README.md')`)
	home := filepath.Dir(strings.TrimPrefix(db.URL, "file:"))
	for _, file := range []string{"var/vault/2024/05/scan.pdf", "public/pets/7/cat.jpg", "public/logo.png", "README.md", "var/log/x.txt"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(home, file)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(home, file), nil, 0o600))
	}
	p := Project{Database: &Database{URL: db.URL, Private: true}}
	require.NoError(t, p.Database.Examine(t.Context(), func() error { return nil }))
	p.FindFolders(&url.URL{Host: "127.0.0.1:1"}, home)
	require.Equal(t, []string{"public/pets", "var/vault"}, p.Files)
}
