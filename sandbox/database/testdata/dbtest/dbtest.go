// Package dbtest gives Loaner's own tests an application's database in SQLite, PostgreSQL or MariaDB.
// It is under testdata to stay out of the public API, since tests in several top-level folders use it.
package dbtest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	_ "github.com/go-sql-driver/mysql" // the application's drivers
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"
	"modernc.org/sqlite"

	"github.com/loaner/loaner/sandbox/postgres/testdata/pgtest"
)

// The kinds of database.
const (
	SQLite   = "sqlite"
	Postgres = "postgres"
	MariaDB  = "mariadb"
)

// Kinds lists them all.
var Kinds = []string{SQLite, Postgres, MariaDB}

// Password is that of every database's role.
const Password = "hunter2-of-the-database"

// extended is the application's SQLite driver, which has the function slug and the collation backwards.
const extended = "sqlite-extended"

func init() {
	d := new(sqlite.Driver)
	d.MustRegisterDeterministicScalarFunction("slug", 1,
		func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) { return args[0], nil })
	d.MustRegisterCollationUtf8("backwards", func(a, b string) int { return strings.Compare(b, a) })
	sql.Register(extended, d)
}

// DB is a database, and the application's connections to it.
type DB struct {
	*sql.DB
	Kind string
	// URL is for a policy. Its role may make tables, and has no right beyond its own.
	URL string
	// Admin is the server's administrator in this database. It is nil in SQLite.
	Admin *sql.DB

	t testing.TB
}

// servers are started at their first use, and shared by a process's tests.
var servers struct {
	sync.Mutex
	postgres *pgtest.Server
	mariadb  string
	stops    []func()
}

// lasting is a test whose clean-ups wait for Stop.
type lasting struct{ testing.TB }

func (lasting) Cleanup(stop func())      { servers.stops = append(servers.stops, stop) }
func (lasting) Context() context.Context { return context.Background() }

// Stop ends the servers. Call it from TestMain, or as a clean-up of the one test that uses them.
func Stop() {
	servers.Lock()
	defer servers.Unlock()
	for _, stop := range slices.Backward(servers.stops) {
		stop()
	}
	servers.postgres, servers.mariadb, servers.stops = nil, "", nil
}

// New returns an empty database.
func New(t testing.TB, kind string) *DB {
	t.Helper()
	servers.Lock()
	defer servers.Unlock()
	db, name := &DB{Kind: kind, t: t}, "app_"+strings.ToLower(rand.Text()[:10])
	switch kind {
	case SQLite:
		db.URL = "file:" + filepath.Join(t.TempDir(), "app.db")
	case Postgres:
		if servers.postgres == nil {
			servers.postgres = pgtest.Start(lasting{t})
		}
		address := servers.postgres.NewDatabase(t)
		db.Admin = open(t, "pgx", address)
		db.AsAdmin("CREATE ROLE " + name + " LOGIN PASSWORD '" + Password + "'; GRANT CREATE ON SCHEMA public TO " + name)
		u, err := url.Parse(address)
		require.NoError(t, err)
		u.User = url.UserPassword(name, Password)
		db.URL = u.String()
	case MariaDB:
		if servers.mariadb == "" {
			servers.mariadb = startMariaDB(lasting{t})
		}
		root := "root@unix(" + servers.mariadb + ")/"
		db.Admin = open(t, "mysql", root+"?multiStatements=true")
		db.AsAdmin(strings.ReplaceAll("CREATE DATABASE NAME CHARACTER SET utf8mb4; CREATE USER NAME@localhost "+
			"IDENTIFIED BY '"+Password+"'; GRANT ALL ON NAME.* TO NAME@localhost", "NAME", name))
		var port string
		require.NoError(t, db.Admin.QueryRow("SELECT @@port").Scan(&port))
		require.NoError(t, db.Admin.Close())
		db.Admin = open(t, "mysql", root+name+"?multiStatements=true")
		db.URL = "mysql://" + name + ":" + Password + "@127.0.0.1:" + port + "/" + name
	}
	db.DB = Connect(t, db.URL).DB
	return db
}

// Connect connects to the database at a policy's URL, as an application would.
func Connect(t testing.TB, address string) *DB {
	t.Helper()
	db := &DB{URL: address, t: t}
	u, err := url.Parse(address)
	require.NoError(t, err)
	switch u.Scheme {
	case "file":
		const pragmas = "?_pragma=foreign_keys(1)&_pragma=busy_timeout(30000)&_pragma=synchronous(0)&_txlock=immediate"
		db.Kind, db.DB = SQLite, open(t, extended, address+pragmas)
	case "postgres":
		db.Kind, db.DB = Postgres, open(t, "pgx", address+"&default_query_exec_mode=simple_protocol")
	default:
		db.Kind, db.DB = MariaDB, open(t, "mysql", u.User.String()+"@tcp("+u.Host+")"+u.Path+"?multiStatements=true")
	}
	return db
}

func open(t testing.TB, name, address string) *sql.DB {
	db, err := sql.Open(name, address)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

// Run runs scripts as the application.
func (db *DB) Run(scripts ...string) {
	db.t.Helper()
	for _, script := range scripts {
		_, err := db.Exec(script)
		require.NoError(db.t, err, script)
	}
}

// AsAdmin runs a script as the administrator.
func (db *DB) AsAdmin(script string) {
	db.t.Helper()
	_, err := db.Admin.Exec(script)
	require.NoError(db.t, err, script)
}

// Version returns the major version of a server.
func (db *DB) Version() int {
	db.t.Helper()
	version, _, _ := strings.Cut(strings.TrimPrefix(db.Column("SELECT version()")[0], "PostgreSQL "), ".")
	major, err := strconv.Atoi(version)
	require.NoError(db.t, err)
	return major
}

// Column returns the first column of a query.
func (db *DB) Column(query string) (texts []string) {
	db.t.Helper()
	db.each(query, func(cells []any) { texts = append(texts, text(cells[0])) })
	return texts
}
