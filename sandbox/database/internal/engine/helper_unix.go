//go:build unix

package engine

import "syscall"

// detached keeps the terminal's signals, and those for the test's process group, from the helper.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
