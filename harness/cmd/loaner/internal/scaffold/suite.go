package scaffold

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// specName is the first test of a Playwright Test suite, without its extension.
const specName = "loaner.spec"

// testDirSetting finds the folder in `testDir: "./e2e"` and in `testDir: path.join(__dirname, "e2e")`.
var testDirSetting = regexp.MustCompile(
	"(?m)^[^/\n]*\\btestDir[\"']?\\s*:\\s*(?:[\\w.]+\\([\\w.]+,\\s*)?[\"'`]([^\"'`\n]+)")

// FirstTest returns the first test's path in dir: a spec if dir has a Playwright config, and otherwise a Go test.
func FirstTest(dir string) string {
	for _, extension := range []string{"ts", "js", "mts", "mjs", "cts", "cjs"} {
		config, err := os.ReadFile(filepath.Join(dir, "playwright.config."+extension))
		if err != nil {
			continue
		}
		folder := "."
		if setting := testDirSetting.FindSubmatch(config); setting != nil && filepath.IsLocal(string(setting[1])) {
			folder = string(setting[1])
		}
		return filepath.Join(folder, specName+"."+strings.TrimLeft(extension, "mc"))
	}
	return TestFile
}

func templateOf(file string) string {
	if strings.HasPrefix(filepath.Base(file), specName) {
		return specName + ".tmpl"
	}
	return file + ".tmpl"
}

// NextSteps returns the commands that run the first test in dir.
func NextSteps(dir string) []string {
	switch {
	case FirstTest(dir) != TestFile:
		return []string{"npm install --save-dev loaner-playwright", "npx playwright test " + specName}
	case InModule(dir):
		return []string{"go mod tidy", "go test -v ."}
	default:
		return []string{"go mod init e2e", "go mod tidy", "go test -v ."}
	}
}
