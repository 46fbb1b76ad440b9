//go:build unix

package main

import (
	"go/format"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestInit(t *testing.T) {
	p, _ := pairedProject(t)
	start := p.site.URL + "/customers"
	assert.Contains(t, p.run(t, 1, "init", start, "--account", "qa-alice").err, "exists already")

	p = p.elsewhere(t)
	assert.Contains(t, p.with("LOANER_PROVIDER=managed").run(t, 1, "init", start, "--account", "qa-alice").err, "Run `loaner pair "+p.site.URL+"` first")
	assert.Contains(t, p.run(t, 1, "init", start, "--account", "qa-bob").err, `shows that "qa-bob" is logged in`)
	gaps := strings.Replace(p.read(t, "loaner.yaml"), `name: "qa-bob"`, `name: "qa-alice"`, 1)
	assert.Contains(t, gaps, "# TODO: init could not finish")
	assert.Contains(t, gaps, `page: "/login"`, "what was found is kept")
	p.run(t, 1, "probe")
	p.write(t, "loaner.yaml", gaps+"# Mine.\n")

	r := p.run(t, 0, "init", start, "--account", "qa-alice")
	assert.Regexp(t, `identity +#whoami on /customers reads "qa-alice"\n +login page +/login\n +drop +POST /telemetry\n`, r.out)
	assert.Empty(t, p.site.Requests(), "init only reads")
	assert.Contains(t, p.read(t, "loaner.yaml"), "# Mine.", "a repair is kept")
	assert.NotContains(t, p.read(t, "loaner.yaml"), "TODO")
	assert.Regexp(t, `ok +identity +qa-alice\n`, p.run(t, 0, "doctor").out)

	test := p.read(t, "loaner_test.go")
	formatted, err := format.Source([]byte(test))
	require.NoError(t, err)
	assert.Equal(t, string(formatted), test)
	assert.Contains(t, test, `Goto("/customers")`)
}

// The login is drawn by script, without a form, at an address that only its query tells from the other pages.
const drawnLogin = `<!doctype html><body><script>
setTimeout(() => {
  document.body.innerHTML = '<div><input id=user><input id=secret type=password>' +
    '<button type=button id=help>Help</button><button type=button id=go>Log in</button></div>';
  go.onclick = () => fetch("/session", {method: "POST", body: user.value + ":" + secret.value})
    .then((answer) => answer.ok && document.body.replaceChildren());
}, 50)</script>`

func TestInitGetsIn(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /session", func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) != "qa-alice:open sesame" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		http.SetCookie(w, &http.Cookie{Name: "in", Value: "1", Path: "/"})
	})
	mux.HandleFunc("POST /ajax.php", func(http.ResponseWriter, *http.Request) { t.Error("init sent a write") })
	mux.HandleFunc("GET /index.php", func(w http.ResponseWriter, r *http.Request) {
		switch _, err := r.Cookie("in"); {
		case r.FormValue("title") == "Special:UserLogin":
			_, _ = io.WriteString(w, drawnLogin)
		case err != nil:
			http.Redirect(w, r, "/index.php?title=Special:UserLogin&returnto=Main", http.StatusFound)
		default:
			_, _ = io.WriteString(w, `<!doctype html><header><b id=me>qa-alice</b></header><script>
				fetch("/ajax.php", {method: "POST", body: new URLSearchParams("action=save-layout&open=1")})</script>`)
		}
	})
	app := httptest.NewServer(mux)
	defer app.Close()

	p := emptyProject(t).with("QA_PASSWORD=open sesame")
	r := p.run(t, 0, "init", app.URL+"/index.php", "--account", "qa-alice")
	assert.Regexp(t, `login page +/index.php\?title=Special:UserLogin\n`, r.out)
	assert.Regexp(t, `drop +POST /ajax.php action=save-layout\n`, r.out)
	assert.Equal(t, "identity: \"qa-alice\"\n", p.run(t, 0, "probe").out, "the policy logs a new browser in")
}

// The page asks who is logged in by a POST, and has its login at a route. Its ids differ at each load.
const routedApp = `<!doctype html><body><script>
const draw = () => fetch("/api/me", {method: "POST"}).then((answer) => {
  if (answer.ok) return document.body.innerHTML = "Welcome", location.hash = "";
  showLogin();
}, showLogin);
function showLogin() {
  const id = () => Array.from({length: 8}, () => "abcdefgh"[Math.random() * 8 | 0]).join("");
  location.hash = "/login";
  document.body.innerHTML = '<form><input type=email id=' + id() + '><input type=password id=' + id() + '><button>Log in</button></form>';
  document.forms[0].onsubmit = (event) => {
    event.preventDefault();
    fetch("/session", {method: "POST", body: event.target[0].value + ":" + event.target[1].value}).then(draw);
  };
}
draw()</script>`

func TestInitWithALoginNameAndARoute(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, routedApp) })
	mux.HandleFunc("POST /session", func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) == "alice@example.test:open sesame" {
			http.SetCookie(w, &http.Cookie{Name: "in", Value: "1", Path: "/"})
		}
	})
	mux.HandleFunc("POST /api/me", func(w http.ResponseWriter, r *http.Request) {
		if _, err := r.Cookie("in"); err != nil {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"name": "Alice"}`)
	})
	app := httptest.NewServer(mux)
	defer app.Close()

	p := emptyProject(t).with("QA_PASSWORD=open sesame")
	r := p.run(t, 0, "init", app.URL, "--account", "Alice", "--login", "alice@example.test")
	assert.Regexp(t, `login page +/#/login\n`, r.out)
	assert.Regexp(t, `ok +identity +Alice\n`, p.run(t, 0, "doctor").out)
}
