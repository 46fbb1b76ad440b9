// Package site stands in for a staging server, so that the examples pass under
// a plain go test. When APP_URL is unset, importing it starts the test site
// inside the test process. A suite for a real application needs nothing like it.
package site

import (
	"database/sql"
	"log"
	"os"
	"strings"
	"testing"

	"github.com/loaner/loaner/testsite"
)

var local *testsite.Site

func init() {
	if os.Getenv("APP_URL") != "" {
		return
	}
	var err error
	if local, err = testsite.Start(testsite.Options{}); err != nil {
		log.Fatal(err)
	}
	// Nobody's own browser is logged in to a site that has only just started.
	for _, pair := range append(local.Env(), "LOANER_PROVIDER=managed") {
		name, value, _ := strings.Cut(pair, "=")
		if err := os.Setenv(name, value); err != nil {
			log.Fatal(err)
		}
	}
}

// DB returns the site's database: the one in this process, or else the SQLite file named by APP_DB.
func DB(t testing.TB) *sql.DB {
	t.Helper()
	if local != nil {
		return local.DB()
	}
	path := os.Getenv("APP_DB")
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("set APP_DB to the file that was given to testsite -db: %v", err)
	}
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}
