// Package database lets Loaner undo any write in the application's own database: PostgreSQL, MySQL, MariaDB or SQLite.
//
// A suite whose policy has a database imports it for its drivers, which are all pure Go:
//
//	import _ "github.com/loaner/loaner/sandbox/database"
//
// See docs/database.md.
package database

import (
	"errors"
	"net/url"
	"path/filepath"
	"strings"
	"sync"

	"github.com/loaner/loaner/sandbox/database/internal/engine"
	"github.com/loaner/loaner/sandbox/database/internal/mysql"
	"github.com/loaner/loaner/sandbox/database/internal/postgres"
	"github.com/loaner/loaner/sandbox/database/internal/sqlite"
	"github.com/loaner/loaner/sandbox/rows"
)

func init() { rows.Register(open) }

// servers holds one *engine.Server for each address, so that tests share its connections.
var servers sync.Map

func open(config rows.Config) (rows.Database, error) {
	key := [2]string{config.Dir, config.URL}
	server, ok := servers.Load(key)
	if !ok {
		parsed, err := parse(strings.TrimSpace(config.URL), config.Dir)
		if err != nil {
			return nil, err
		}
		server, _ = servers.LoadOrStore(key, parsed)
	}
	return &engine.Database{Server: server.(*engine.Server), Config: config}, nil
}

// parse never quotes the address in an error, since one that cannot be read may have its password anywhere.
func parse(address, dir string) (*engine.Server, error) {
	scheme, rest, _ := strings.Cut(address, ":")
	scheme, _, _ = strings.Cut(scheme, "+") // SQLAlchemy names its driver there
	if scheme == "file" || scheme == "sqlite" || scheme == "sqlite3" {
		path, _, _ := strings.Cut(strings.TrimPrefix(rest, "//"), "?")
		if path == "" || path == ":memory:" {
			return nil, errors.New("give the path of the application's SQLite file, such as file:db.sqlite3")
		} else if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		path, err := filepath.Abs(path)
		return &engine.Server{Name: path, Connect: sqlite.Open(path)}, err
	}
	connector := postgres.Open
	switch scheme {
	case "postgres", "postgresql":
	case "postgis":
		scheme = "postgres"
	case "mysql", "mysql2", "mariadb":
		connector = mysql.Open
	default:
		return nil, errors.New("it must begin with postgres://, mysql://, file: or sqlite:, as in file:db.sqlite3")
	}
	u, err := url.Parse(address)
	if err != nil || u.Opaque != "" || u.Fragment != "" || strings.Contains(u.Path, "@") ||
		u.User == nil && hidesLogin(u) {
		return nil, errors.New("it is not a valid URL; in a password, write signs such as / ? # % as %2F %3F %23 %25")
	}
	server := &engine.Server{Name: scheme + "://" + u.Host + u.Path}
	password, _ := u.User.Password()
	// A password that is also a part of the address, such as "postgres", would give itself away by being masked.
	for _, secret := range []string{password, url.QueryEscape(password), u.Query().Get("password")} {
		if !strings.Contains(server.Name+u.User.Username(), secret) {
			server.Secrets = append(server.Secrets, secret)
		}
	}
	server.Connect, err = connector(scheme + ":" + rest)
	return server, err
}

// hidesLogin reports whether a question mark in the password has made a query of the rest.
func hidesLogin(u *url.URL) bool { return u.Path == "" && strings.Contains(u.RawQuery, "@") }
