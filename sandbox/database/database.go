// Package database lets Loaner undo any write in the application's own database: PostgreSQL, MySQL, MariaDB or SQLite.
//
// A suite whose policy has a database imports it for its drivers, which are all pure Go:
//
//	import _ "github.com/loaner/loaner/sandbox/database"
//
// See docs/database.md.
package database

import (
	"sync"

	"github.com/loaner/loaner/sandbox/database/internal/address"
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
		parsed, err := newServer(config)
		if err != nil {
			return nil, err
		}
		server, _ = servers.LoadOrStore(key, parsed)
	}
	return &engine.Database{Server: server.(*engine.Server), Config: config}, nil
}

func newServer(config rows.Config) (*engine.Server, error) {
	a, err := address.Parse(config.URL, config.Dir)
	if err != nil {
		return nil, err
	}
	server := &engine.Server{Name: a.Name(), Secrets: a.Secrets()}
	switch a.Engine {
	case address.Postgres:
		server.Connect, err = postgres.Open(a)
	case address.MySQL:
		server.Connect, err = mysql.Open(a)
	case address.SQLite:
		server.Connect = sqlite.Open(a.Database)
	}
	return server, err
}
