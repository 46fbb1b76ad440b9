//go:build unix

package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDemoInAnEmptyFolder(t *testing.T) {
	p := emptyProject(t).with("LOANER_PROVIDER=bridge", "LOANER_CONFIG=missing.yaml", "LOANER_STORE=postgres://127.0.0.1:1/none")
	assert.Regexp(t, `before +"Alice Tester"\n +during +"Edited by a test".*\n +after +"Alice Tester"`+
		`(?s:.*)before +1 customer, 3 contacts.*\n +during +0 customer, 0 contacts.*\n +after +1 customer, 3 contacts`, p.run(t, 0, "demo").out)
	for _, dir := range []string{p.dir, p.home} {
		files, err := os.ReadDir(dir)
		require.NoError(t, err)
		assert.Empty(t, files)
	}
}

func TestEveryCommandAndFlagIsDocumented(t *testing.T) {
	p := emptyProject(t)
	manual, err := os.ReadFile("../../../docs/cli.md")
	require.NoError(t, err)
	_, list, _ := strings.Cut(p.run(t, 0, "--help").out, "Available Commands:")
	commands := regexp.MustCompile(`(?m)^  ([a-z]+) `).FindAllStringSubmatch(list, -1)
	require.Len(t, commands, 14)
	for _, match := range commands[:12] { // the rest are cobra's
		help := p.run(t, 0, match[1], "--help").out
		assert.Contains(t, help, "Examples:\n  loaner "+match[1])
		rows := regexp.MustCompile("(?m)^\\|[^|]*`"+match[1]+`\b.*$`).FindAllString(string(manual), -1)
		section := strings.Join(rows, "\n")
		assert.NotEmpty(t, section, match[1])
		_, flags, _ := strings.Cut(help, "\nFlags:")
		for _, flag := range regexp.MustCompile(`--[a-z-]+`).FindAllString(strings.Replace(flags, "--help", "", 1), -1) {
			assert.True(t, strings.Contains(section, flag), "docs/cli.md lacks %s %s", match[1], flag)
		}
	}
	assert.Regexp(t, `^loaner version \S+\n$`, p.run(t, 0, "--version").out)
}

func TestWrongUsage(t *testing.T) {
	p := emptyProject(t)
	for line, words := range map[string]string{
		"recoevr":                       "Did you mean this?",
		"status --nope":                 "unknown flag",
		"exec":                          "name the command",
		"exec --max-writes -1 true":     "cannot be negative",
		"recover --discard":             "name the journals",
		"recover --list --preview":      "none of the others",
		"pair":                          "there is no loaner.yaml",
		"pair staging.example.com":      "whole address",
		"pair http://qa:hunter2@[::1]/": "without a password",
		"init http://127.0.0.1:1":       "--account",
		"learn /a /b":                   "give one page",
		"learn --all":                   "goes with --write",
	} {
		r := p.run(t, 2, strings.Fields(line)...)
		assert.Empty(t, r.out, line)
		assert.Contains(t, r.err, words, line)
		assert.Contains(t, r.err, "--help` for examples", line)
		assert.NotContains(t, r.err, "hunter2", line)
	}
	assert.Contains(t, p.run(t, 1, "report").err, "run a test first")
}

func TestCompletionKnowsThePolicy(t *testing.T) {
	p := siteProject(t)
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		assert.Contains(t, p.run(t, 0, "completion", shell).out, "__complete", shell)
	}
	assert.Contains(t, p.run(t, 0, "__complete", "exec", "--writes", "").out, "new-customer\nprofile\n")
	assert.Contains(t, p.run(t, 0, "__complete", "doctor", "--account", "").out, "qa-alice\nqa-bob\n")
}
