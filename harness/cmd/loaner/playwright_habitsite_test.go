//go:build unix

package main

import (
	"crypto/rand"
	"database/sql"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/loaner/loaner/testsite"
)

// tokenPage is a front end that keeps its login in localStorage.
const tokenPage = `<!doctype html><title>App</title><p id="whoami"></p><button>Add</button><p role="status"></p><script>
const call = (path, options) => fetch(path, { headers: { Authorization: "Bearer " + localStorage.token }, ...options });
call("/me").then(r => r.text()).then(text => whoami.append(/id="whoami"[^>]*>([^<]+)/.exec(text)?.[1] ?? "nobody"));
document.querySelector("button").onclick = () => call("/api/customers", { method: "POST", body: '{"name": "by token"}' })
	.then(r => document.querySelector("[role=status]").append(r.status));
</script>`

const signUpPage = `<!doctype html><title>Sign up</title><form method="post">
<input name="user" aria-label="User name"><input name="password" type="password" aria-label="Password"><button>Join</button>`

// addWaysIn gives the test site the logins that other applications have, and a stand-in for a database client.
func addWaysIn(t *testing.T, site *testsite.Site) {
	cookie := "ledgerly_" + site.URL[strings.LastIndex(site.URL, ":")+1:]
	exec := func(statement string, args ...any) {
		_, err := site.DB().Exec(statement, args...)
		assert.NoError(t, err)
	}
	session := func(user string) string {
		token := rand.Text()
		exec("INSERT INTO sessions VALUES (?, ?, 1, ?1, '')", token, user)
		return token
	}
	enter := func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: cookie, Value: session(r.FormValue("user")), Path: "/", HttpOnly: true})
		http.Redirect(w, r, "/me", http.StatusSeeOther)
	}
	page := func(html string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, html) }
	}
	mux := http.NewServeMux()
	mux.Handle("GET /app", page(tokenPage))
	mux.Handle("GET /signup", page(signUpPage))
	mux.HandleFunc("GET /invitation", enter)
	mux.HandleFunc("POST /api/exchange", enter)
	mux.HandleFunc("POST /signup", func(w http.ResponseWriter, r *http.Request) {
		exec("INSERT INTO users VALUES (?, 0, 'New', '', 'UTC', 0, '', '')", r.FormValue("user"))
		enter(w, r)
	})
	mux.HandleFunc("POST /api/token", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, session(r.FormValue("user")))
	})
	mux.HandleFunc("POST /api/goodbye", func(w http.ResponseWriter, r *http.Request) {
		if c, err := r.Cookie(cookie); err == nil {
			exec("DELETE FROM sessions WHERE token = ?", c.Value)
		}
		http.SetCookie(w, &http.Cookie{Name: cookie, Path: "/", MaxAge: -1})
	})
	mux.HandleFunc("POST /sql", func(w http.ResponseWriter, r *http.Request) {
		statement, _ := io.ReadAll(r.Body)
		var value sql.NullString
		if err := site.DB().QueryRow(string(statement)).Scan(&value); err != nil {
			assert.ErrorIs(t, err, sql.ErrNoRows)
		}
		_, _ = io.WriteString(w, value.String)
	})
	site.Intercept(func(w http.ResponseWriter, r *http.Request, app http.Handler) {
		if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
			r.Header.Set("Cookie", cookie+"="+token)
			r.Header.Set("X-CSRF-Token", token)
		}
		if _, pattern := mux.Handler(r); pattern != "" {
			app = mux
		}
		app.ServeHTTP(w, r)
	})
}
