//go:build unix

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/harness/internal/harnesstest"
)

// TestPair follows the doctor's advice from no browser to a working one, and back.
func TestPair(t *testing.T) {
	p := siteProject(t).with("LOANER_PROVIDER=bridge")
	person := harnesstest.NewPerson(t)
	assert.Contains(t, requireBroken(t, p, "browser"), "loaner pair")

	pairing := p.start(t, "pair")
	pairing.await("Click Pair")
	folder := regexp.MustCompile(regexp.QuoteMeta(p.home) + `\S+`).FindString(pairing.err.String())
	person.LoadExtension(folder)
	question := person.Question()
	assert.Contains(t, question.Text(), p.site.URL)
	question.Click("#no")
	assert.Contains(t, pairing.wait(1).err, "not confirmed")
	assert.Regexp(t, `default +not confirmed`, p.run(t, 0, "pair", "--list").out)

	pairing = p.elsewhere(t).start(t, "pair", p.site.URL+"/customers")
	person.Question().Click("#yes")
	r := pairing.wait(0)
	assert.Equal(t, `Paired "default" for `+p.site.URL+"\n", r.out)
	settings, err := os.ReadFile(filepath.Join(folder, "settings.json"))
	require.NoError(t, err)
	assert.NotContains(t, r.err+p.run(t, 0, "pair", "--list").out, gjson.GetBytes(settings, "secret").Str)

	assert.Contains(t, requireBroken(t, p, "login"), "Log in")
	person.LogIn(p.site.URL, "qa-bob")
	assert.Contains(t, requireBroken(t, p, "identity", "--account", "qa-alice"), "logged in as qa-bob")
	assert.Regexp(t, `ok +identity +qa-bob\n`, p.run(t, 0, "doctor").out)

	person.Quit()
	assert.Contains(t, requireBroken(t, p, "extension"), "is not connected")

	p.run(t, 0, "pair", "--remove", "default")
	assert.NoDirExists(t, folder)
	assert.Equal(t, "No browser is paired.\n", p.run(t, 0, "pair", "--list").out)
	assert.Contains(t, p.run(t, 1, "pair", "--remove", "..").err, "no browser is paired as")
}
