package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/loaner/loaner/sandbox/internal/policy"
)

// FindPolicy returns the path of the policy file: LOANER_CONFIG, or else the
// nearest loaner.yaml from dir upward.
func FindPolicy(dir string) (string, error) {
	if path := os.Getenv("LOANER_CONFIG"); path != "" {
		if _, err := os.Stat(path); err != nil {
			return "", fmt.Errorf("LOANER_CONFIG must name the policy file: %w", err)
		}
		return filepath.Abs(path)
	}
	start, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	for dir = start; ; dir = filepath.Dir(dir) {
		path := filepath.Join(dir, "loaner.yaml")
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
		if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("no loaner.yaml in %s or above it; run `loaner init URL`, or set LOANER_CONFIG (%w)",
				start, fs.ErrNotExist)
		}
	}
}

// LoadPolicy reads and checks a policy file. Errors give the file and the line.
func LoadPolicy(path string) (*Policy, error) { return policy.Load(path) }

// Home returns the folder for pairing, journals, locks and evidence, and
// creates it: LOANER_HOME, or else "loaner" in the user's state folder.
func Home() (string, error) {
	home := os.Getenv("LOANER_HOME")
	var err error
	if home == "" {
		home, err = stateDir()
		home = filepath.Join(home, "loaner")
	}
	if err == nil {
		if home, err = filepath.Abs(home); err == nil {
			err = os.MkdirAll(home, 0o700)
		}
	}
	if err != nil {
		return "", fmt.Errorf("no folder for Loaner's state; set LOANER_HOME to a writable one: %w", err)
	}
	return home, nil
}

func stateDir() (string, error) {
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		return os.UserConfigDir()
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}
