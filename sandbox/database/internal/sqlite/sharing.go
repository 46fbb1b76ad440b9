package sqlite

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
)

// The users of a write-ahead log share memory and locks, which works only under one kernel. Docker Desktop and its
// like run containers in a virtual machine, so opening the file from both sides can corrupt it.

// fileServer matches the programs that open a host's files for a virtual machine.
var fileServer = regexp.MustCompile(
	`(?i)^(com\.docker|com\.apple\.Virtual|OrbStack|virtiofsd|qemu-|vfkit|krunkit|limactl|VBoxHeadless|VirtualBoxVM)`)

// otherKernel returns an error if the file seems to be in use under another kernel.
func otherKernel(ctx context.Context, path string) error {
	const remedy = "and SQLite's write-ahead log can be corrupted that way; run the tests where the application " +
		"runs, with the file in a volume of its own, or run the application outside its container"
	programs := openedBy(ctx, path)
	if i := slices.IndexFunc(programs, fileServer.MatchString); i >= 0 {
		return fmt.Errorf("%s has the file open for a virtual machine, %s", programs[i], remedy)
	}
	// An application that has it open here shares the mount, as in a development container.
	if kind := sharedMount(path); kind != "" && len(programs) == 0 {
		return fmt.Errorf("the file is shared from another machine (%s), no program here has it open, %s", kind, remedy)
	}
	return nil
}

// hasLog tells by the folder, since closing the file itself would end the locks that this process has on it.
func hasLog(path string) bool {
	_, err := os.Stat(path + "-wal")
	return err == nil
}
