package sqlite

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// openedBy names the programs in sight that have the file open.
func openedBy(_ context.Context, path string) (programs []string) {
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*") // the pattern is valid
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); target == path {
			name, _ := os.ReadFile(filepath.Join(filepath.Dir(filepath.Dir(descriptor)), "comm")) // it may have ended
			programs = append(programs, strings.TrimSpace(string(name)))
		}
	}
	return programs
}

// sharedMount names the kind of the file's mount if that brings files from another machine.
func sharedMount(path string) string {
	var file unix.Stat_t
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil || unix.Stat(path, &file) != nil {
		return ""
	}
	return sharedKind(string(mounts), unix.Major(file.Dev), unix.Minor(file.Dev))
}

var sharing = []string{
	"fakeowner", "fuse.grpcfuse", "fuse.osxfs", "virtiofs", "9p", "drvfs", "vboxsf", "prl_fs", "fuse.vmhgfs-fuse",
	"fuse.sshfs", "nfs", "nfs4", "cifs", "smb3",
}

// sharedKind finds a device in the text of mountinfo.
func sharedKind(mounts string, major, minor uint32) string {
	for line := range strings.Lines(mounts) {
		mount, source, _ := strings.Cut(line, " - ")
		kind, _, _ := strings.Cut(source, " ")
		if fields := strings.Fields(mount); len(fields) > 2 && fields[2] == fmt.Sprintf("%d:%d", major, minor) &&
			slices.Contains(sharing, kind) {
			return kind
		}
	}
	return ""
}
