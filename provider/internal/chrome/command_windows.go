package chrome

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// command gives the browser a process group of its own, so that it survives Ctrl-C long enough for the rollback.
func command(_, executable string, args []string, commands, replies *os.File) *exec.Cmd {
	handles := []syscall.Handle{syscall.Handle(commands.Fd()), syscall.Handle(replies.Fd())}
	for _, handle := range handles {
		_ = syscall.SetHandleInformation(handle, syscall.HANDLE_FLAG_INHERIT, syscall.HANDLE_FLAG_INHERIT)
	}
	cmd := exec.Command(executable, append(args, fmt.Sprintf("--remote-debugging-io-pipes=%d,%d", handles[0], handles[1]))...)
	cmd.SysProcAttr = &syscall.SysProcAttr{AdditionalInheritedHandles: handles, CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
	return cmd
}

func kill(p *os.Process) { _ = p.Kill() }
