//go:build !windows

package chrome

import (
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// Watched says that the browser is killed before it can see its pipe close, also when this process is.
const Watched = true

// watchdog waits for its input to end, kills the browser's process group and removes its files.
const watchdog = `read -r _; kill -s KILL -- "-$2"
if socket=$(readlink "$1/profile/SingletonSocket"); then
	rm -f "$socket" "${socket%/*}/SingletonCookie"; rmdir "${socket%/*}"
fi
rm -rf "$1" || { sleep 1; rm -rf "$1"; }`

// command gives the browser a process group of its own, so that it survives Ctrl-C long enough for the rollback.
func command(executable string, args []string, commands, replies *os.File) *exec.Cmd {
	cmd := exec.Command(executable, args...)
	cmd.ExtraFiles = []*os.File{commands, replies}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// watch starts a process that also holds this end of the browser's pipe, and returns what ends the browser.
func (p *Process) watch() (end func(), err error) {
	cmd := exec.Command("/bin/sh", "-c", watchdog, "loaner", p.Dir, strconv.Itoa(p.cmd.Process.Pid))
	cmd.ExtraFiles = []*os.File{p.commands, p.replies}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	var lifeline io.Closer
	if lifeline, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	return func() {
		_ = lifeline.Close()
		_ = cmd.Wait()
	}, err
}
