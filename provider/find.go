package provider

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// maxScript tells a launcher script from a program.
const maxScript = 64 << 10

// FindBrowser returns the browser that LOANER_BROWSER names, or else a Chromium, Chrome or Edge on PATH or in the
// usual places. A snap comes last, as it cannot read the temporary folder that the profile is in.
func FindBrowser() (string, error) {
	if chosen := os.Getenv("LOANER_BROWSER"); chosen != "" {
		path, err := exec.LookPath(chosen)
		if err != nil {
			return "", fmt.Errorf("LOANER_BROWSER does not name a browser that can be run: %w", err)
		}
		return path, nil
	}
	names := []string{
		"chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "microsoft-edge", "msedge",
	}
	var snap string
	for _, candidate := range append(names, usualPlaces()...) {
		if path, err := exec.LookPath(candidate); err == nil && isSnap(path) {
			snap = cmp.Or(snap, path)
		} else if err == nil {
			return path, nil
		}
	}
	if snap != "" {
		return snap, nil
	}
	return "", errors.New(
		"no Chromium, Chrome or Edge was found; " +
			"install one (Debian: apt-get install chromium), or set LOANER_BROWSER to its path")
}

// isSnap reports whether path is a link to snap, or a script that starts one as Ubuntu's chromium-browser is.
func isSnap(path string) bool {
	if target, _ := filepath.EvalSymlinks(path); filepath.Base(target) == "snap" {
		return true
	}
	if info, err := os.Stat(path); err != nil || info.Size() > maxScript {
		return false
	}
	script, _ := os.ReadFile(path)
	return bytes.Contains(script, []byte("/snap/bin/"))
}

func usualPlaces() []string {
	roots := []string{"/"}
	programs := []string{"usr/bin/chromium", "opt/google/chrome/chrome", "opt/microsoft/msedge/msedge"}
	switch runtime.GOOS {
	case "darwin":
		roots, programs = []string{"/Applications", filepath.Join(os.Getenv("HOME"), "Applications")}, nil
		for _, name := range []string{"Google Chrome", "Chromium", "Microsoft Edge"} {
			programs = append(programs, name+".app/Contents/MacOS/"+name)
		}
	case "windows":
		roots = []string{os.Getenv("ProgramFiles"), os.Getenv("ProgramFiles(x86)"), os.Getenv("LocalAppData")}
		programs = []string{
			"Google/Chrome/Application/chrome.exe",
			"Chromium/Application/chrome.exe",
			"Microsoft/Edge/Application/msedge.exe",
		}
	}
	var places []string
	for _, program := range programs {
		for _, root := range roots {
			places = append(places, filepath.Join(root, program))
		}
	}
	return places
}
