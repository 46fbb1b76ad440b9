package scaffold

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFirstTest(t *testing.T) {
	for _, c := range []struct{ file, config, want string }{
		{"vite.config.js", `testDir: "e2e"`, "loaner_test.go"},
		{"package.json", `{"devDependencies": {"@playwright/test": "1"}}`, "loaner.spec.js"},
		{"package.json", `{"dependencies": {"loaner-playwright": "1"}}`, "loaner.spec.js"},
		{"package.json", `{"name": "loaner-playwright", "dependencies": {"vite": "1"}}`, "loaner_test.go"},
		{"playwright.config.js", "export default {}", "loaner.spec.js"},
		{"playwright.config.ts", "\ufeff{\r\n  // testDir: 'old',\r\n  testDir: './e2e',\r\n", "e2e/loaner.spec.ts"},
		{"playwright.config.mjs", `export default { retries: 1, testDir: "a/b" }`, "a/b/loaner.spec.js"},
		{"playwright.config.cts", `  testDir: path.join(__dirname, "specs"),`, "specs/loaner.spec.ts"},
		{"playwright.config.js", `  testDir: "../elsewhere",`, "loaner.spec.js"},
	} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, c.file), []byte(c.config), 0o600))
		assert.Equal(t, filepath.FromSlash(c.want), FirstTest(dir), c.config)
	}
}

func TestNextSteps(t *testing.T) {
	root := t.TempDir()
	dir, installed := filepath.Join(root, "web"), filepath.Join(root, "node_modules", npmPackage)
	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "playwright.config.js"), nil, 0o600))
	const run = "npx playwright test loaner.spec"
	assert.Equal(t, []string{"npm install --save-dev loaner-playwright", run}, NextSteps(dir))

	require.NoError(t, os.MkdirAll(installed, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(installed, "package.json"), []byte("{}"), 0o600))
	assert.Equal(t, []string{run}, NextSteps(dir))
}
