package testsite

import (
	"bytes"
	"database/sql"
	"embed"
	"encoding/json"
	"errors"
	"html/template"
	"net/http"
	"strings"
)

const maxBody = 8 << 20

//go:embed templates static
var assets embed.FS

var templates = template.Must(template.ParseFS(assets, "templates/*.html"))

func (s *Site) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /static/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=3600")
		http.ServeFileFS(w, r, assets, r.URL.Path)
	})
	for pattern, h := range map[string]handler{
		"GET /login":       s.showLogin,
		"POST /login":      s.checkPassword,
		"POST /login/code": s.checkCode,
	} {
		mux.Handle(pattern, s.serve(h))
	}
	for pattern, h := range map[string]handler{
		"GET /{$}":                   s.showDashboard,
		"GET /me":                    s.showMe,
		"GET /logout":                s.logOut,
		"GET /status":                s.showStatus,
		"POST /status":               s.saveStatus,
		"GET /settings/profile":      s.showProfile,
		"POST /settings/profile":     s.saveProfile,
		"GET /settings/workspace":    s.showWorkspace,
		"POST /settings/workspace":   s.saveWorkspace,
		"POST /settings/transfer":    s.transferOwnership,
		"GET /customers":             s.showCustomers,
		"GET /customers/export.csv":  s.exportCustomers,
		"GET /api/customers":         s.listCustomers,
		"POST /api/customers":        s.createCustomer,
		"GET /api/customers/{id}":    s.getCustomer,
		"PUT /api/customers/{id}":    s.updateCustomer,
		"PATCH /api/customers/{id}":  s.updateCustomer,
		"DELETE /api/customers/{id}": s.deleteCustomer,
		"POST /api/search":           s.searchCustomers,
		"GET /invoices":              s.showInvoices,
		"GET /invoices/{id}":         s.showInvoice,
		"POST /invoices/{id}/send":   s.sendInvoice,
		"POST /invoices/{id}/paid":   s.markPaid,
		"POST /invoices/{id}/delete": s.deleteInvoice,
	} {
		mux.Handle(pattern, s.serve(s.requireLogin(h)))
	}
	mux.HandleFunc("POST /telemetry", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusNoContent)
	})
	// This refuses writes whose Sec-Fetch-Site or Origin says that another site sent them.
	return http.MaxBytesHandler(http.NewCrossOriginProtection().Handler(mux), maxBody)
}

// exchange is one request, its answer, and who is asking.
type exchange struct {
	*http.Request
	w       http.ResponseWriter
	session session
}

type handler func(*exchange) error

// problem is an error that the client caused.
type problem struct {
	status int
	text   string
}

func (p problem) Error() string { return p.text }

func (s *Site) serve(h handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		x := &exchange{Request: r, w: w}
		err := s.loadSession(x)
		if err == nil {
			err = h(x)
		}
		if err == nil {
			return
		}
		p := problem{http.StatusInternalServerError, err.Error()}
		if !errors.As(err, &p) && errors.Is(err, sql.ErrNoRows) {
			p = problem{http.StatusNotFound, "Not found."}
		}
		if x.api() {
			_ = x.json(p.status, map[string]string{"error": p.text}) // the client has gone
			return
		}
		http.Error(w, p.text, p.status)
	})
}

func (x *exchange) api() bool { return strings.HasPrefix(x.URL.Path, "/api/") }

func (x *exchange) json(status int, value any) error {
	x.w.Header().Set("Content-Type", "application/json")
	x.w.WriteHeader(status)
	return json.NewEncoder(x.w).Encode(value)
}

func (x *exchange) redirect(path string) error {
	http.Redirect(x.w, x.Request, path, http.StatusSeeOther)
	return nil
}

// page is what every template is given.
type page struct {
	Title, Error string
	Data         any
	Session      session
}

// render shows a template. Like most applications, it shows a flash message once, on whichever page comes next.
func (s *Site) render(x *exchange, name string, p page) error {
	if x.session.Flash != "" {
		if _, err := s.db.Exec("UPDATE sessions SET flash = '' WHERE token = ?", x.session.token); err != nil {
			return err
		}
	}
	return x.html(name, p)
}

func (x *exchange) html(name string, p page) error {
	p.Session = x.session
	var body bytes.Buffer
	if err := templates.ExecuteTemplate(&body, name, p); err != nil {
		return err
	}
	x.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, err := body.WriteTo(x.w)
	return err
}

// done redirects to a page that shows message.
func (s *Site) done(x *exchange, path, message string) error {
	if _, err := s.db.Exec("UPDATE sessions SET flash = ? WHERE token = ?", message, x.session.token); err != nil {
		return err
	}
	return x.redirect(path)
}
