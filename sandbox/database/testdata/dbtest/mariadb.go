package dbtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// MySQL is the path of a mysqld that stands in for MariaDB, or "". `make mysql` sets it.
var MySQL = os.Getenv("MYSQLD")

// initialize makes a server's first data in dir, and returns the command that runs it.
func initialize(t testing.TB, dir string) (command []string) {
	options := []string{
		"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir,
		"--innodb-flush-log-at-trx-commit=0", "--innodb-file-per-table=0",
	}
	if os.Geteuid() == 0 {
		options = append(options, "--user=root")
	}
	run := func(program string, args ...string) {
		output, err := exec.Command(program, append(options, args...)...).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	if MySQL != "" {
		options = append(options, "--mysqlx=OFF", "--sync-binlog=0", "--log-bin-trust-function-creators")
		run(MySQL, "--initialize-insecure")
		return append([]string{MySQL}, options...)
	}
	server, err := exec.LookPath("mariadbd")
	if err != nil {
		server, err = exec.LookPath("/usr/sbin/mariadbd")
	}
	require.NoError(t, err, "this test needs a MariaDB server: run `make setup`, or put mariadbd on PATH")
	options = append(options, "--innodb-log-file-size=16M", "--debug-no-sync")
	run("mariadb-install-db", "--auth-root-authentication-method=normal", "--skip-test-db")
	return append([]string{server}, options...)
}

// startMariaDB starts a server on 127.0.0.1, and returns the path of its socket.
func startMariaDB(t testing.TB) (socket string) {
	t.Helper()
	dir, err := os.MkdirTemp("", "loaner-mariadb-")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	command := append(initialize(t, dir), certify(t, dir)...)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	port := listener.Addr().(*net.TCPAddr).Port
	require.NoError(t, listener.Close())
	socket, log := filepath.Join(dir, "socket"), filepath.Join(dir, "log")
	cmd := exec.Command(command[0], append(command[1:],
		"--bind-address=127.0.0.1", fmt.Sprint("--port=", port), "--socket="+socket, "--log-error="+log)...)
	endWithParent(cmd)
	require.NoError(t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the log says why
		close(exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGKILL) // its data is thrown away
		<-exited
	})
	for {
		if conn, err := net.Dial("unix", socket); err == nil {
			require.NoError(t, conn.Close())
			return socket
		}
		select {
		case <-exited:
			text, _ := os.ReadFile(log)
			t.Fatalf("MariaDB did not start:\n%s", text)
		case <-time.After(20 * time.Millisecond):
		}
	}
}
