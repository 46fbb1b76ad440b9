//go:build !windows && !darwin

package enterprise

import (
	"os"
	"path/filepath"
)

func sources() (found []source) {
	for _, browser := range []string{"opt/chrome", "opt/edge", "chromium", "chromium-browser"} {
		files, _ := filepath.Glob("/etc/" + browser + "/policies/managed/*") // the pattern is valid
		for _, file := range files {
			if text, err := os.ReadFile(file); err == nil {
				found = append(found, source{file, string(text)})
			}
		}
	}
	return found
}
