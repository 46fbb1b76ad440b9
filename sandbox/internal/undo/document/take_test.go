package document

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

func TestAKeyThatIsNotServedMustBeDeclared(t *testing.T) {
	take := func(fields, ignore []string) (*undo.Step, error) {
		req, err := payload.Parse(http.MethodPatch, undo.ParseURL("http://a.test/u/1"),
			http.Header{"Content-Type": {"application/json"}}, []byte(`{"name": "Bea", "roles": []}`), false)
		require.NoError(t, err)
		held := &undo.Held{Request: req, Write: &undo.Write{Ignore: ignore}, Fields: fields}
		return Take(held, jsondoc.Object{"id": "1", "name": "Ann"}, &undo.Answer{}, false)
	}
	_, err := take(nil, nil)
	var unreadable *undo.Unreadable
	require.ErrorAs(t, err, &unreadable)
	require.Equal(t, "roles", unreadable.Unserved)
	for _, lists := range [][2][]string{{{"roles"}, nil}, {nil, {"roles"}}} {
		step, err := take(lists[0], lists[1])
		require.NoError(t, err)
		require.Equal(t, []payload.Change{{Field: "name", Old: "Ann", New: "Bea", Values: []string{"Bea"}}}, step.Changes())
	}
}
