package chrome

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// Watched is false, as the browser sees its pipe close when this process is killed.
const Watched = false

// command gives the browser a process group of its own, so that it survives Ctrl-C long enough for the rollback.
func command(executable string, args []string, commands, replies *os.File) *exec.Cmd {
	handles := []syscall.Handle{syscall.Handle(commands.Fd()), syscall.Handle(replies.Fd())}
	for _, handle := range handles {
		_ = syscall.SetHandleInformation(handle, syscall.HANDLE_FLAG_INHERIT, syscall.HANDLE_FLAG_INHERIT)
	}
	pipes := fmt.Sprintf("--remote-debugging-io-pipes=%d,%d", handles[0], handles[1])
	cmd := exec.Command(executable, append(args, pipes)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		AdditionalInheritedHandles: handles, CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP,
	}
	return cmd
}

// watch returns what ends the browser.
func (p *Process) watch() (end func(), err error) {
	return func() { _ = p.commands.Close() }, nil
}
