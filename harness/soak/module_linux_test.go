package soak

import (
	"fmt"
	"html"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// notes is an application that has nothing in common with the test site. It keeps every version of its one note.
type notes struct {
	mu       sync.Mutex
	versions []string
}

const notesSecret = "open-sesame"

func (n *notes) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	n.mu.Lock()
	defer n.mu.Unlock()
	user, err := r.Cookie("user")
	switch route := r.Method + " " + r.URL.Path; {
	case route == "POST /signin" && r.FormValue("secret") == notesSecret:
		http.SetCookie(w, &http.Cookie{Name: "user", Value: r.FormValue("name"), HttpOnly: true})
		http.Redirect(w, r, "/note", http.StatusSeeOther)
	case r.URL.Path == "/signin":
		_, _ = io.WriteString(w, `<!doctype html><form method=post><input name=name><input name=secret type=password><button>Enter</button></form>`)
	case err != nil:
		http.Redirect(w, r, "/signin", http.StatusSeeOther)
	case route == "GET /session":
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"user": %q}`, user.Value)
	case route == "GET /note":
		fmt.Fprintf(w, `<!doctype html><p>%s</p><form method=post><textarea name=text>%[1]s</textarea><button>Keep</button></form>`,
			html.EscapeString(n.versions[len(n.versions)-1]))
	case route == "POST /note":
		n.versions = append(n.versions, r.FormValue("text"))
		http.Redirect(w, r, "/note", http.StatusSeeOther)
	default:
		http.NotFound(w, r)
	}
}

// otherModule copies testdata/notes into a module that requires this one.
func otherModule(t *testing.T) string {
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/notes")))
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(root, name))
		require.NoError(t, err)
		if name == "go.mod" {
			text = fmt.Appendf(nil, "%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", strings.Replace(string(text), module, "example.com/notes", 1), module, root)
		}
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	// go test would not cache a run that read a file changed moments ago, whatever Loaner did.
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		return os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour))
	}))
	return dir
}

func TestAnotherModuleAndAppIsNeverCached(t *testing.T) {
	const original = "Buy <milk> & bread"
	app := &notes{versions: []string{original}}
	server := httptest.NewServer(app)
	defer server.Close()
	dir := otherModule(t)
	env := slices.Concat(os.Environ(), []string{
		"APP_URL=" + server.URL, "NOTES_SECRET=" + notesSecret, "LOANER_HOME=" + t.TempDir(),
		"LOANER_PROVIDER=managed", "LOANER_CONFIG=", "LOANER_STORE=", "GOWORK=off", "GOFLAGS=",
	})
	var out []byte
	for range 2 {
		cmd := goCommand("test", "./...")
		cmd.Dir, cmd.Env = dir, env
		var err error
		out, err = cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	assert.Regexp(t, `notes/plain\s+\(cached\)`, string(out), "the cache is in use")
	app.mu.Lock()
	defer app.mu.Unlock()
	assert.Equal(t, []string{original, "Edited", original, "Edited", original}, app.versions, "%s", out)
}
