// Package pgtest runs a throwaway PostgreSQL server for Loaner's own tests.
// It is under testdata to stay out of the public API, since tests in two top-level folders use it.
package pgtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// Server is a PostgreSQL server on 127.0.0.1 that ends with the test that started it.
type Server struct {
	t        testing.TB
	bin, dir string
	port     int
	password string
	process  *exec.Cmd
	exited   chan struct{}
}

// Start creates a cluster in a temporary folder and starts it.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t, bin: findBinaries(t), port: freePort(t), password: rand.Text()}
	var err error
	s.dir, err = os.MkdirTemp("", "loaner-postgres-") // unlike t.TempDir, within reach of another user
	s.check(err)
	t.Cleanup(func() {
		s.Stop()
		s.check(os.RemoveAll(s.dir))
	})
	s.check(os.WriteFile(filepath.Join(s.dir, "password"), []byte(s.password), 0o644))
	initdb := s.command("initdb", "-D", "data", "-U", "loaner", "--pwfile", "password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	s.Resume()
	return s
}

// NewDatabase creates an empty database and returns its URL.
func (s *Server) NewDatabase(t testing.TB) string {
	t.Helper()
	name := "db_" + strings.ToLower(rand.Text())
	Exec(t, s.url("postgres"), "CREATE DATABASE "+name)
	return s.url(name)
}

// Exec runs SQL statements in the database at url.
func Exec(t testing.TB, url, sql string) {
	t.Helper()
	if err := execSQL(t.Context(), url, sql); err != nil {
		t.Fatal(err)
	}
}

// Stop shuts the server down, which ends every session.
func (s *Server) Stop() {
	if s.process != nil {
		_ = s.process.Process.Signal(os.Interrupt) // it may have exited already
		<-s.exited
		s.process = nil
	}
}

// Resume starts a stopped server on the same port and waits until it answers.
func (s *Server) Resume() {
	s.t.Helper()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	s.check(err)
	defer func() { s.check(log.Close()) }()
	cmd := s.command("postgres", "-D", "data", "-h", "127.0.0.1", "-p", fmt.Sprint(s.port), "-k", "", "-F", "-c", "shared_buffers=16MB")
	cmd.Stderr = log
	s.check(cmd.Start())
	exited := make(chan struct{})
	s.process, s.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // the log says why
		close(exited)
	}()
	for execSQL(s.t.Context(), s.url("postgres"), "SELECT 1") != nil {
		select {
		case <-exited:
			text, _ := os.ReadFile(log.Name())
			s.t.Fatalf("PostgreSQL did not start:\n%s", text)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://loaner:%s@127.0.0.1:%d/%s?sslmode=disable", s.password, s.port, database)
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, name), args...)
	cmd.Dir = s.dir
	s.check(confine(cmd))
	return cmd
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func execSQL(ctx context.Context, url, sql string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	if _, err := conn.Exec(ctx, sql); err != nil {
		_ = conn.Close(ctx) // err says more
		return err
	}
	return conn.Close(ctx)
}

func findBinaries(t testing.TB) string {
	t.Helper()
	if dir := os.Getenv("POSTGRES_BIN"); dir != "" { // `make databases` sets it
		return dir
	}
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(debian) > 0 {
		return filepath.Dir(debian[len(debian)-1])
	}
	initdb, err := exec.LookPath("initdb")
	if err != nil {
		t.Fatal("this test needs a PostgreSQL server: run `make test`, which installs one, or put initdb and postgres on PATH")
	}
	return filepath.Dir(initdb)
}

func freePort(t testing.TB) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	return listener.Addr().(*net.TCPAddr).Port
}
