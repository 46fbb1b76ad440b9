//go:build bench

package bench

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/require"
)

const viteModules = 300

// writeViteApp writes a tree of modules, each of which imports up to three others and counts itself and them.
func writeViteApp(t *testing.T, dir string) {
	files := map[string]string{
		"index.html": `<!doctype html><link rel=icon href=data:,><output></output><script type=module>
			import { count } from "./part0.js"; document.querySelector("output").value = count()</script>`,
	}
	for i := range viteModules {
		imports, sum := "", "1"
		for child := 3*i + 1; child <= 3*i+3 && child < viteModules; child++ {
			imports += fmt.Sprintf("import { count as count%d } from \"./part%d.js\";\n", child, child)
			sum += fmt.Sprintf(" + count%d()", child)
		}
		files[fmt.Sprintf("part%d.js", i)] = imports + "export const count = () => " + sum + ";\n"
	}
	for name, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
}

var viteAddress = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

// startVite installs Vite, and returns a proxy to its development server, whose pages are under /vite/.
func startVite(t *testing.T) http.Handler {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/vite")))
	writeViteApp(t, dir)
	install := exec.Command("npm", "ci", "--no-audit", "--no-fund")
	install.Dir = dir
	output, err := install.CombinedOutput()
	require.NoError(t, err, "%s", output)

	vite := exec.Command("node", "node_modules/vite/bin/vite.js", "--host", "127.0.0.1", "--base", "/vite/")
	vite.Dir, vite.Env, vite.Stderr = dir, append(os.Environ(), "NO_COLOR=1"), os.Stderr
	printed, err := vite.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, vite.Start())
	t.Cleanup(func() { _, _ = vite.Process.Kill(), vite.Wait() })
	var address string
	for lines := bufio.NewScanner(printed); address == ""; address = viteAddress.FindString(lines.Text()) {
		require.True(t, lines.Scan(), "Vite did not start")
	}
	target, err := url.Parse(address)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 16}
	return proxy
}

func loadViteApp(t testing.TB, page playwright.Page) {
	visit(t, page, "/vite/")
	count, err := page.Evaluate(`document.querySelector("output").value`)
	require.NoError(t, err)
	require.Equal(t, strconv.Itoa(viteModules), count)
}

// TestVite loads an application from a development server, where each module is a request that is asked for anew.
func TestVite(t *testing.T) {
	r, vite := newRivals(t), startVite(t)
	r.site.Intercept(func(w http.ResponseWriter, request *http.Request, app http.Handler) {
		if strings.HasPrefix(request.URL.Path, "/vite/") {
			app = vite
		}
		app.ServeHTTP(w, request)
	})
	r.inEachBrowser(t, func(t *testing.T, kind string) {
		compare(t, kind+": a test that loads 300 Vite modules", 2,
			guarded(t, loadViteApp), r.plain(t, r.login, loadViteApp))
		r.inOnePage(t, kind+": loading them again", "/vite/", 2, loadViteApp)
	})
}
