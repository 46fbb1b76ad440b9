package testsite

import (
	"crypto/rand"
	"crypto/subtle"
	"database/sql"
	"errors"
	"net/http"

	"github.com/pquerna/otp/totp"
)

type session struct {
	token             string
	User, CSRF, Flash string
	Verified, Admin   bool
}

func (s *Site) loadSession(x *exchange) error {
	cookie, err := x.Cookie(s.cookie)
	if errors.Is(err, http.ErrNoCookie) {
		return nil
	}
	v := &x.session
	const query = "SELECT token, user, csrf, flash, verified, admin FROM sessions JOIN users ON name = user " +
		"WHERE token = ?"
	err = s.db.QueryRow(query, cookie.Value).
		Scan(&v.token, &v.User, &v.CSRF, &v.Flash, &v.Verified, &v.Admin)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return err
}

func (s *Site) requireLogin(next handler) handler {
	return func(x *exchange) error {
		switch {
		case x.session.Verified:
		case x.api():
			return problem{http.StatusUnauthorized, "Log in first."}
		default:
			return x.redirect("/login")
		}
		if !reads(x.Request) {
			token := x.Header.Get("X-CSRF-Token")
			if token == "" {
				token = x.PostFormValue("csrf_token")
			}
			if !same(token, x.session.CSRF) {
				return problem{http.StatusForbidden, "The CSRF token is missing or stale. Reload the page."}
			}
		}
		return next(x)
	}
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func (s *Site) showLogin(x *exchange) error {
	return x.html("login.html", page{Title: "Log in"})
}

func (s *Site) checkPassword(x *exchange) error {
	err := sql.ErrNoRows
	if same(x.PostFormValue("password"), Password) {
		err = s.startSession(x, x.PostFormValue("user"), false)
	}
	if errors.Is(err, sql.ErrNoRows) {
		return x.html("login.html", page{Title: "Log in", Error: "Wrong user name or password."})
	}
	if err != nil {
		return err
	}
	return x.html("code.html", page{Title: "Two-step verification"})
}

func (s *Site) checkCode(x *exchange) error {
	if x.session.token == "" {
		return x.redirect("/login")
	}
	if !totp.Validate(x.PostFormValue("code"), TOTPSecret) {
		return x.html("code.html", page{Title: "Two-step verification", Error: "That code is wrong or has expired."})
	}
	if err := s.startSession(x, x.session.User, true); err != nil {
		return err
	}
	return x.redirect("/")
}

// startSession replaces the request's session. It fails with sql.ErrNoRows for an unknown user.
func (s *Site) startSession(x *exchange, user string, verified bool) error {
	token := rand.Text()
	const insert = "INSERT INTO sessions SELECT ?, name, ?, ?, '' FROM users WHERE name = ?"
	if err := s.changeOne(insert, token, verified, rand.Text(), user); err != nil {
		return err
	}
	http.SetCookie(x.w, &http.Cookie{
		Name: s.cookie, Value: token, Path: "/", MaxAge: 30 * 24 * 3600,
		HttpOnly: true, SameSite: http.SameSiteStrictMode,
	})
	return s.endSession(x)
}

func (s *Site) endSession(x *exchange) error {
	_, err := s.db.Exec("DELETE FROM sessions WHERE token = ?", x.session.token)
	x.session = session{}
	return err
}

// logOut answers a GET, as many applications do: it is the site's example of a GET that writes.
func (s *Site) logOut(x *exchange) error {
	if err := s.endSession(x); err != nil {
		return err
	}
	http.SetCookie(x.w, &http.Cookie{Name: s.cookie, Path: "/", MaxAge: -1})
	return x.redirect("/login")
}

func (s *Site) showMe(x *exchange) error {
	return s.render(x, "me.html", page{Title: "Your account"})
}
