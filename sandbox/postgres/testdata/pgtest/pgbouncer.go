package pgtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Pool starts a PgBouncer with these settings in front of the server, and returns the URL of a new database behind it.
func (s *Server) Pool(t testing.TB, settings ...string) string {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program = "/usr/sbin/pgbouncer"
	}
	port := freePort(t)
	config := filepath.Join(s.dir, fmt.Sprintf("pool-%d.ini", port))
	s.check(os.WriteFile(config+".users", fmt.Appendf(nil, "\"loaner\" %q\n", s.password), 0o644))
	s.check(os.WriteFile(config, fmt.Appendf(nil, `[databases]
* = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s.users
%s
`, s.port, port, config, strings.Join(settings, "\n")), 0o644))

	var log strings.Builder
	cmd := exec.Command(program, config)
	cmd.Dir, cmd.Stderr = s.dir, &log
	s.check(confine(cmd))
	if err := cmd.Start(); err != nil {
		t.Fatalf("this test needs PgBouncer, which `make setup` installs: %v", err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the log says why
		close(exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-exited
	})
	url := strings.Replace(s.NewDatabase(t), fmt.Sprintf(":%d/", s.port), fmt.Sprintf(":%d/", port), 1)
	for execSQL(t.Context(), url, "SELECT 1") != nil {
		select {
		case <-exited:
			t.Fatalf("PgBouncer did not start:\n%s", &log)
		case <-time.After(20 * time.Millisecond):
		}
	}
	return url
}
