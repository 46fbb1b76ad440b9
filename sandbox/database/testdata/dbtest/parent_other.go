//go:build !linux

package dbtest

import "os/exec"

func endWithParent(*exec.Cmd) {}
