package scaffold

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/loaner/loaner/sandbox"
)

// gapSelector finds nothing, so no test runs until a person has replaced it.
const gapSelector = "TODO"

// GapNote returns why the policy has gaps, as comments.
func (p Project) GapNote() string {
	return "# TODO: init could not finish: " + strings.ReplaceAll(p.Gap.Error(), "\n", "\n#   ")
}

// seal returns the first line of a policy with gaps, by which init knows that nobody has worked on it.
func seal(policy []byte) string {
	return fmt.Sprintf("# Unfinished (%.4x). Fill in each TODO, or run `loaner init` again.\n", sha256.Sum256(policy))
}

// isUntouched reports whether dir has a policy with gaps, just as init wrote it.
func isUntouched(dir string) bool {
	text, _ := os.ReadFile(filepath.Join(dir, PolicyFile)) // one that cannot be read has no seal
	first, rest, _ := bytes.Cut(text, []byte("\n"))
	return string(first)+"\n" == seal(rest)
}

var (
	identityGap = regexp.MustCompile(`(?m)^identity:\r?\n  from: .*\n  css: "` + gapSelector + `"\r?\n`)
	gapNotes    = regexp.MustCompile(`(?m)^# (?:Unfinished \(.*\n|TODO: init could not.*\n(?:#   .*\n)*|TODO: (?:give a page|no login).*\n)`)
)

// isRepaired reports whether dir has a policy that a person has worked on, and whose identity is still a gap.
func isRepaired(dir string) bool {
	text, _ := os.ReadFile(filepath.Join(dir, PolicyFile))
	return identityGap.Match(text) && !isUntouched(dir)
}

// resume takes over what a person has put into the unfinished policy of this application.
func (p *Project) resume(baseURL string) {
	policy, err := sandbox.LoadPolicy(PolicyFile)
	if err != nil || !isRepaired(".") || policy.BaseURL != baseURL {
		return // complete reports one that does not load
	}
	p.repaired, p.Origins, p.Assets = policy, append(p.Origins, policy.Origins...), append(p.Assets, policy.Assets...)
	if policy.Login.Page != "" {
		p.Login = policy.Login
	}
	for _, account := range policy.Accounts {
		if account.Name == p.Account {
			p.LoginName = cmp.Or(p.LoginName, account.Login)
		}
	}
}

// complete fills in the identity of a repaired policy, and the lists that are still empty.
func (p Project) complete(dir string) error {
	path := filepath.Join(dir, PolicyFile)
	if _, err := sandbox.LoadPolicy(path); err != nil || p.Gap != nil {
		return err
	}
	old, err := os.ReadFile(path)
	var fresh bytes.Buffer
	if err = errors.Join(err, templates.ExecuteTemplate(&fresh, templateOf(PolicyFile), p)); err != nil {
		return err
	}
	block := func(key string) []byte {
		return regexp.MustCompile(`(?m)^` + key + `:.*\n(?:  .*\n)*`).Find(fresh.Bytes())
	}
	text := identityGap.ReplaceAllLiteral(gapNotes.ReplaceAll(old, nil), block("identity"))
	for _, key := range []string{"pass", "drop"} {
		text = regexp.MustCompile(`(?m)^`+key+`: \[\].*\n`).ReplaceAllLiteral(text, block(key))
	}
	return os.WriteFile(path, text, 0o644) //nolint:gosec // it exists, and keeps its mode
}
