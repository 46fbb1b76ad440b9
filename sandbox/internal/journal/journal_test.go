package journal

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/secret"
	"github.com/loaner/loaner/sandbox/internal/store"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/internal/undo/create"
	"github.com/loaner/loaner/sandbox/internal/undo/subscription"
)

func TestAWriteReadsBackAndItsSecretsAreSealed(t *testing.T) {
	key, err := store.LoadKey(t.TempDir(), false)
	require.NoError(t, err)
	w := &undo.Write{
		N: 1, URL: "http://a.test/tags", Ignored: []payload.Change{{Field: "password", New: "open sesame"}},
		Result: &undo.Result{Status: 200, Gained: []string{"3"}},
		Steps: []*undo.Step{
			{Undoer: &create.Undoer{Baseline: create.Baseline{Listed: true, Size: 2, Paged: true}}, Before: []any{}},
			{Undoer: &subscription.Undoer{Page: "http://a.test/tags"}, Before: jsondoc.Object{"subscribed": false}},
		},
	}
	var lines []json.RawMessage
	writer := Writer{Key: key, Masker: secret.NewMasker(nil)}
	for _, e := range []Entry{{Write: w}, Seen(w)} {
		require.NoError(t, writer.Append(e, func(line []byte) error { lines = append(lines, line); return nil }))
	}
	require.NotContains(t, fmt.Sprintf("%s", lines), "sesame")

	contents, err := Read(lines, key)
	require.NoError(t, err)
	read := contents.Writes[0]
	require.Equal(t, []any{w.Steps, w.Ignored, w.Result}, []any{read.Steps, read.Ignored, read.Result})
}
