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

// startMariaDB starts a server on 127.0.0.1, and returns the path of its socket.
func startMariaDB(t testing.TB) (socket string) {
	t.Helper()
	server, err := exec.LookPath("mariadbd")
	if err != nil {
		server, err = exec.LookPath("/usr/sbin/mariadbd")
	}
	require.NoError(t, err, "this test needs a MariaDB server: run `make setup`, or put mariadbd on PATH")
	dir, err := os.MkdirTemp("", "loaner-mariadb-")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	options := []string{
		"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir, "--innodb-log-file-size=16M",
		"--innodb-flush-log-at-trx-commit=0", "--innodb-file-per-table=0", "--debug-no-sync",
	}
	if os.Geteuid() == 0 {
		options = append(options, "--user=root")
	}
	install := exec.Command("mariadb-install-db", append(options, "--auth-root-authentication-method=normal", "--skip-test-db")...)
	output, err := install.CombinedOutput()
	require.NoError(t, err, "%s", output)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	port := listener.Addr().(*net.TCPAddr).Port
	require.NoError(t, listener.Close())
	socket, log := filepath.Join(dir, "socket"), filepath.Join(dir, "log")
	cmd := exec.Command(server, append(options,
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
