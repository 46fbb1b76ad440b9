//go:build unix

package main

import (
	"io"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTeach(t *testing.T) {
	p, person := pairedProject(t)
	p.write(t, "loaner.yaml", barePolicy)
	// rename makes an edit in the tab that teach has opened, once it prompts for one.
	rename := func(r *process, prompt, name string) {
		r.await(prompt)
		tab := person.Find("/settings/profile")
		tab.Await(`document.readyState == "complete"`)
		tab.Eval(`window.before = true`)
		tab.Fill("#display_name", name)
		tab.Click("main button")
		tab.Await(`!window.before && document.readyState == "complete"`)
		require.Equal(t, name, p.displayName(t), "the writes of a demonstration are real")
		_, err := io.WriteString(r.in, "\n")
		require.NoError(t, err)
	}
	original := p.displayName(t)

	t.Run("asks first", func(t *testing.T) {
		r := p.run(t, 2, "teach", "profile", "/settings/profile")
		assert.Contains(t, r.err, "These writes are real")
		assert.Contains(t, r.err, "nothing was sent")
	})

	t.Run("saves a rule once it has undone a second edit", func(t *testing.T) {
		r := p.start(t, "teach", "profile", "/settings/profile", "--yes")
		rename(r, "Make the edit", "First")
		rename(r, "Now put it back", original)
		r.await("once more")
		assert.Equal(t, barePolicy, p.read(t, "loaner.yaml"), "the rule has not passed yet")
		rename(r, "once more", "Second")
		r.wait(0)
		p.requireRestored(t)
		const record = "records:\n  profile:\n    match: POST /settings/profile\n"
		assert.Equal(t, barePolicy+record, p.read(t, "loaner.yaml"))
		assert.Contains(t, p.run(t, 2, "teach", "profile", "--yes").err, "already")
	})

	t.Run("gives way to a command that borrows a browser of its own", func(t *testing.T) {
		p.write(t, "loaner.yaml", barePolicy)
		r := p.run(t, 1, "teach", "profile", "--yes", "--", filepath.Join(bin, "loaner"),
			"exec", "--writes", "profile", "--", "echo", "borrowed")
		assert.Contains(t, r.out+r.err, "borrowed")
		assert.Contains(t, r.err, "no write was seen")
	})

	t.Run("lists what was not put back, and saves nothing", func(t *testing.T) {
		p.write(t, "loaner.yaml", barePolicy)
		r := p.start(t, "teach", "profile", "/settings/profile", "--yes")
		rename(r, "Make the edit", "Forgotten")
		r.await("Now put it back")
		_, err := io.WriteString(r.in, "\n")
		require.NoError(t, err)
		assert.Regexp(t, `left over: .* was "`+original+`", and is "Forgotten"`, r.wait(4).err)
		assert.Equal(t, barePolicy, p.read(t, "loaner.yaml"))
	})
}

func TestProbe(t *testing.T) {
	p, _ := pairedProject(t)
	p.write(t, "loaner.yaml", barePolicy+`records:
  tier:
    match: PATCH /api/customers/{id}
    watch: {tier: {from: "/api/customers/{id}", json: tier}}
`)
	assert.Equal(t, "\"qa-alice\"\n", p.run(t, 0, "probe", "--from", "/me", "--css", "#whoami").out)
	assert.Equal(t, "tier: \"free\"\n", p.run(t, 0, "probe", "tier", "id=101").out)
	assert.Contains(t, p.run(t, 1, "probe", "tier").err, "{id} has no value")
	assert.Contains(t, p.run(t, 1, "probe", "--css", "#nothing").err, "it finds nothing")
	assert.Contains(t, p.run(t, 2, "probe", "teir").err, "it has: tier")
	p.run(t, 1, "probe", "--from", "/logout", "--css", "html")
	assert.Equal(t, "identity: \"qa-alice\"\n", p.run(t, 0, "probe").out, "a probe does not log the person out")
	assert.Empty(t, p.site.Requests())
}
