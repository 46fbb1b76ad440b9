//go:build !linux && !darwin

package folder

import "io/fs"

func stampOf(info fs.FileInfo) stamp {
	modified := info.ModTime().UnixNano()
	return stamp{Size: info.Size(), Modified: modified, Changed: modified}
}

func hasOneName(fs.FileInfo) bool { return false }
