// Package forms_test shows package fixtures: outlines, forms, seeds and the testify suite.
package forms_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/require"

	_ "github.com/loaner/loaner/examples/internal/site"
	"github.com/loaner/loaner/fixtures"
	"github.com/loaner/loaner/harness"
)

var expect = playwright.NewPlaywrightAssertions()

func TestOutline(t *testing.T) {
	s := harness.New(t)
	_, err := s.Page.Goto("/customers")
	require.NoError(t, err)
	page := fixtures.On(s.Page)

	outline, err := page.Outline()
	require.NoError(t, err)
	button, err := outline.Find("button", "New customer")
	require.NoError(t, err)
	require.NoError(t, page.Click(button))

	outline, err = page.Outline()
	require.NoError(t, err)
	require.Contains(t, outline.String(), `textbox "Email" (new)`)

	// A number stands for one element, and never for whatever has taken its place.
	_, err = s.Page.Reload()
	require.NoError(t, err)
	require.ErrorIs(t, page.Click(button), fixtures.ErrChanged)
}

func TestFillAndSubmit(t *testing.T) {
	s := harness.New(t, harness.Writes("profile"))
	_, err := s.Page.Goto("/settings/profile")
	require.NoError(t, err)
	form := fixtures.On(s.Page).Form(s.Page.Locator("main form"))

	require.NoError(t, form.Fill(fixtures.Values{
		"Display name":       "Edited",
		"Time zone":          "Asia/Tokyo",
		"Topics":             []string{"security"},
		"Monthly newsletter": false,
	}))
	filled, err := form.Read()
	require.NoError(t, err)

	submission, err := form.Submit("Save")
	require.NoError(t, err)
	require.True(t, submission.Sent)
	require.NoError(t, expect.Locator(s.Page.GetByRole("status")).ToHaveText("Profile updated."))

	saved, err := form.Read() // from the page that the server has sent since
	require.NoError(t, err)
	require.Empty(t, cmp.Diff(filled, saved))
}

func TestAnInvalidFormIsNotSent(t *testing.T) {
	s := harness.New(t)
	_, err := s.Page.Goto("/settings/profile")
	require.NoError(t, err)
	form := fixtures.On(s.Page).Form(s.Page.Locator("main form"))
	require.NoError(t, form.Fill(fixtures.Values{"Display name": ""}))

	submission, err := form.Submit("Save")
	require.NoError(t, err)
	require.False(t, submission.Sent)
	require.Contains(t, submission.Invalid, "Display name")
}
