//go:build !windows

package chrome

import (
	"os"
	"os/exec"
	"syscall"
)

// supervise runs the browser and then removes its folder, also when this process is gone by then.
const supervise = `dir=$1; shift; "$@"; rm -rf "$dir" || { sleep 1; rm -rf "$dir"; }`

// command gives the browser a process group of its own, so that it survives Ctrl-C long enough for the rollback.
func command(dir, executable string, args []string, commands, replies *os.File) *exec.Cmd {
	cmd := exec.Command("/bin/sh", append([]string{"-c", supervise, "loaner", dir, executable}, args...)...) //nolint:noctx // ends with the pipe
	cmd.ExtraFiles = []*os.File{commands, replies}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

func kill(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }
