package scaffold

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// specName is the first test of a Playwright Test suite, without its extension.
const specName = "loaner.spec"

const npmPackage = "loaner-playwright"

// testDirSetting finds the folder in `testDir: "./e2e"` and in `testDir: path.join(__dirname, "e2e")`.
var testDirSetting = regexp.MustCompile(
	"(?m)^[^/\n]*\\btestDir[\"']?\\s*:\\s*(?:[\\w.]+\\([\\w.]+,\\s*)?[\"'`]([^\"'`\n]+)")

// FirstTest returns the first test's path in dir: a spec in a Playwright Test project, and otherwise a Go test.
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
	if dependsOnPlaywrightTest(dir) {
		return specName + ".js"
	}
	return TestFile
}

func dependsOnPlaywrightTest(dir string) bool {
	var manifest struct{ Dependencies, DevDependencies map[string]string }
	text, _ := os.ReadFile(filepath.Join(dir, "package.json")) // one that cannot be read names nothing
	_ = json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &manifest)
	return slices.ContainsFunc([]string{npmPackage, "@playwright/test"}, func(name string) bool {
		_, needed := manifest.Dependencies[name]
		_, neededInDevelopment := manifest.DevDependencies[name]
		return needed || neededInDevelopment
	})
}

func templateOf(file string) string {
	if strings.HasPrefix(filepath.Base(file), specName) {
		return specName + ".tmpl"
	}
	return file + ".tmpl"
}

// NextSteps returns the commands that run the first test in dir.
func NextSteps(dir string) []string {
	switch spec := FirstTest(dir) != TestFile; {
	case spec && existsFrom(dir, filepath.Join("node_modules", npmPackage, "package.json")):
		return []string{"npx playwright test " + specName}
	case spec:
		return []string{"npm install --save-dev " + npmPackage, "npx playwright test " + specName}
	case InModule(dir):
		return []string{"go mod tidy", "go test -v ."}
	default:
		return []string{"go mod init e2e", "go mod tidy", "go test -v ."}
	}
}
