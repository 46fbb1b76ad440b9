//go:build unix

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness/internal/harnesstest"
)

// withPlaywrightTest installs the npm package in the project, with some files of testdata/playwright.
func withPlaywrightTest(t *testing.T, p project, specs ...string) project {
	harnesstest.InstallPlaywrightTest(t, p.dir)
	for _, name := range specs {
		spec, err := os.ReadFile(filepath.Join("testdata", "playwright", name))
		require.NoError(t, err)
		p.write(t, name, string(spec))
	}
	p.write(t, "playwright.config.js", `module.exports = {
		timeout: 120_000, expect: { timeout: 60_000 }, workers: 1,
		reporter: [["list"], ["json", { outputFile: "results.json" }]],
		use: { screenshot: "only-on-failure", trace: "retain-on-failure", storageState: "a-login-of-the-past.json" },
	}`)
	return p.with("FORCE_COLOR=0")
}

func (p project) startPlaywright(t *testing.T, args ...string) *process {
	return p.startProgram(t, filepath.Join(p.dir, "node_modules/.bin/playwright"), append([]string{"test"}, args...)...)
}

// playwright runs the project's specs, and returns the tests by title.
func (p project) playwright(t *testing.T, code int, args ...string) map[string]reportedTest {
	t.Helper()
	p.startPlaywright(t, args...).finish(code)
	var report reportedSuite
	require.NoError(t, json.Unmarshal([]byte(p.read(t, "results.json")), &report))
	tests := map[string]reportedTest{}
	report.collect(tests)
	return tests
}

// reportedSuite is a part of Playwright's JSON report.
type reportedSuite struct {
	Suites []reportedSuite
	Specs  []struct {
		Title string
		Tests []reportedTest
	}
}

func (s reportedSuite) collect(tests map[string]reportedTest) {
	for _, spec := range s.Specs {
		tests[spec.Title] = spec.Tests[0]
	}
	for _, suite := range s.Suites {
		suite.collect(tests)
	}
}

type reportedTest struct {
	Status  string // expected, unexpected, flaky or skipped
	Results []attempt
}

type attempt struct {
	Error       struct{ Message string }
	Attachments []attachment
}

type attachment struct {
	Name, Path string
	Body       []byte
}

func (a attempt) attachment(t *testing.T, name string) attachment {
	t.Helper()
	for _, attached := range a.Attachments {
		if attached.Name == name {
			return attached
		}
	}
	require.Failf(t, "an attachment is missing", "%s is not among %v", name, a.Attachments)
	return attachment{}
}

func statuses(tests map[string]reportedTest) map[string]string {
	byTitle := map[string]string{}
	for title, test := range tests {
		byTitle[title] = test.Status
	}
	return byTitle
}
