package engine

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// detached keeps the console's signals from the helper.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.DETACHED_PROCESS}
}
