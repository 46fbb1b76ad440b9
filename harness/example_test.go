package harness_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/testsite/exampletest"
)

// A test that names a record of loaner.yaml may change it. In each example, the inner function is the body of a test.
func Example() {
	exampletest.Run(func(t testing.TB) {
		s := harness.New(t, harness.Writes("profile"))
		_, err := s.Page.Goto("/settings/profile")
		require.NoError(t, err)
		require.NoError(t, s.Page.GetByLabel("Display name").Fill("Edited"))
		require.NoError(t, s.Page.GetByText("Save").Click())

		status, err := s.Page.GetByRole("status").TextContent()
		require.NoError(t, err)
		fmt.Println(status)
	})
	// Output:
	// Profile updated.
	// After the test, the database is as it was.
}

// Without options a test is read-only. Its write never leaves the browser, and fails it.
func ExampleNew() {
	exampletest.Run(func(t testing.TB) {
		s := harness.New(t)
		_, err := s.Page.Goto("/settings/profile")
		require.NoError(t, err)
		_ = s.Page.GetByText("Save").Click() // the test fails even if it ignores errors
	})
	// Output:
	// FAIL: loaner: refused POST /settings/profile: the test is read-only
	//   to allow it, use harness.Writes("profile")
	// After the test, the database is as it was.
}

// A draft shows what a write that cannot be undone would have sent.
func ExampleDraft() {
	exampletest.Run(func(t testing.TB) {
		s := harness.New(t, harness.Draft())
		_, err := s.Page.Goto("/invoices/1")
		require.NoError(t, err)
		require.NoError(t, s.Page.GetByLabel("Message").Fill("Due on Friday"))
		require.NoError(t, s.Page.GetByText("Send invoice").Click())

		for _, draft := range s.Drafts() {
			fmt.Println(draft.Verb, draft.Fields.Get("message"))
		}
	})
	// Output:
	// POST Due on Friday
	// After the test, the database is as it was.
}
