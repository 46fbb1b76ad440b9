//go:build unix

package main

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	barePolicy = `# Staging.
base_url: ${APP_URL}
identity: {from: /me, css: "#whoami"} # the header
accounts: [qa-alice]
login: {page: /login}
`
	profileRecord = `records:
  profile:
    match: POST /settings/profile
    fields: [display_name]
`
)

func TestLearn(t *testing.T) {
	p, person := pairedProject(t)
	begin := func(t *testing.T) (requireNothingSent func()) {
		p.write(t, "loaner.yaml", barePolicy)
		before := p.site.Requests()
		return func() { require.Equal(t, before, p.site.Requests()) }
	}

	t.Run("from a person's edit", func(t *testing.T) {
		defer begin(t)()
		learning := p.start(t, "learn", "/settings/profile")
		learning.await("press Enter")
		tab := person.Find("/settings/profile")
		tab.Fill("#display_name", "Edited")
		tab.Submit("main button")
		_, err := io.WriteString(learning.in, "\n")
		require.NoError(t, err)
		r := learning.wait(0)
		assert.Contains(t, r.out, "it can be undone as it is")
		assert.Contains(t, r.out, profileRecord)
		assert.Equal(t, barePolicy, p.read(t, "loaner.yaml"), "nobody asked for it to be written")

		p.run(t, 0, "learn", "--last", "--write")
		assert.Equal(t, barePolicy+profileRecord, p.read(t, "loaner.yaml"))
	})

	t.Run("from a refusal", func(t *testing.T) {
		requireNothingSent := begin(t)
		p.run(t, 3, "exec", "rename")
		p.run(t, 0, "learn", "--last", "--write")
		requireNothingSent()

		startRename(t, p, "rename").finish(0)
		p.requireRestored(t)
	})

	t.Run("from a command, with pass only when asked", func(t *testing.T) {
		defer begin(t)()
		r := withPlaywright(t, p).run(t, 0, "learn", "--write", "--", "node", absolute(t, "testdata/tour.js"))
		assert.Contains(t, r.out, "pass:\n  - POST /api/search\n")
		learned := barePolicy + `drop:
  - POST /telemetry
records:
  customers:
    match: PATCH /api/customers/{id}
    only: {id: [101]}
    fields: [tier]
risky:
  - POST /invoices/{id}/send
`
		assert.Equal(t, learned, p.read(t, "loaner.yaml"))
		p.run(t, 0, "learn", "--last", "--write", "--all")
		assert.Equal(t, learned+"pass:\n  - POST /api/search\n", p.read(t, "loaner.yaml"))
	})
}
