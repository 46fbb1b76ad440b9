//go:build apps

package apptest_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/database/testdata/dbtest"
)

// TestInDatabase runs the suites of Django, PocketBase and Gitea with no record. Their databases and
// folders undo the edits. On SQLite, `loaner init` writes the policy.
func TestInDatabase(t *testing.T) {
	t.Cleanup(dbtest.Stop)
	t.Run("django", func(t *testing.T) { runSuite(t, "django", dbtest.SQLite, "db.sqlite3") })
	t.Run("pocketbase", func(t *testing.T) { runSuite(t, "pocketbase", dbtest.SQLite, "pb_data/data.db") })
	t.Run("gitea", func(t *testing.T) {
		for _, kind := range dbtest.Kinds {
			if kind == dbtest.SQLite || !testing.Short() {
				t.Run(kind, func(t *testing.T) { runSuite(t, "gitea", kind, "gitea.db") })
			}
		}
	})
}

// runSuite starts an application on a fresh database. file is where the application keeps one of SQLite.
func runSuite(t *testing.T, app, kind, file string) {
	dir, err := os.MkdirTemp("", "loaner-"+app+"-") // unlike t.TempDir, within Gitea's reach
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	database := "file:" + filepath.Join(dir, file)
	if kind != dbtest.SQLite {
		database = dbtest.New(t, kind).URL
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	address := listener.Addr().String()

	home, project, policy := t.TempDir(), t.TempDir(), ""
	runIn := func(folder string, command ...string) {
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Dir = folder
		cmd.Env = append(os.Environ(), "APP_DIR="+dir, "APP_URL=http://"+address, "APP_DATABASE="+database,
			"GITEA_DATABASE="+database, "QA_PASSWORD=correct-horse-9", "LOANER_CONFIG="+policy,
			"LOANER_HOME="+home, "LOANER_PROVIDER=managed", "LOANER_STORE=")
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		t.Logf("%s", output)
	}
	run := func(command ...string) { runIn("", command...) }
	script := "../" + app + ".sh"
	run(script, "install")
	run(script, "start", dir, strings.TrimPrefix(address, "127.0.0.1:"))
	defer run(script, "stop", dir)
	suite := []string{"go", "test", "-tags", "apps", "-count=1", "-timeout=20m", "-v", "../../" + app}
	if kind == dbtest.SQLite {
		start, account := map[string]string{"django": "/admin/", "pocketbase": "/_/"}[app], "qa-alice"
		if app == "pocketbase" {
			account += "@example.test"
		}
		run("go", "build", "-o", project, "../../../harness/cmd/loaner")
		runIn(project, "./loaner", "init", "http://"+address+start, "--account", account, "--database", database, "--private")
		if policy = filepath.Join(project, "loaner.yaml"); app != "gitea" {
			run(suite...)
			return
		}
		run(append(suite, "-run", "^TestRename$")...) // its other edits need a settle, for a queue that is in no table
	}
	if policy = "database.yaml"; !testing.Short() {
		run(suite...)
	}
}
