package enterprise

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
)

func sources() (found []source) {
	for _, browser := range []string{"com.google.Chrome", "com.microsoft.Edge", "org.chromium.Chromium"} {
		for _, user := range []string{"", os.Getenv("USER")} {
			file := filepath.Join("/Library/Managed Preferences", user, browser+".plist")
			plutil := exec.CommandContext(context.Background(), "plutil", "-convert", "json", "-o", "-", file)
			text, err := plutil.Output()
			if err == nil {
				found = append(found, source{file, string(text)})
			}
		}
	}
	return found
}
