package worker

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/sandbox/guard"
)

func TestOptionsShapeTheLoan(t *testing.T) {
	configure := func(text string) loan.Config {
		options, err := parseOptions([]byte(text))
		require.NoError(t, err)
		config := loan.ForTest("file", "test")
		options.apply(&config)
		return config
	}
	assert.Equal(t, guard.ReadOnly, configure(`{}`).Scope.Level)
	assert.Equal(t, guard.Draft, configure(`{"writes": ["a"], "draft": true}`).Scope.Level)
	assert.Equal(t, guard.Scope{
		Package: "file", Test: "test", Level: guard.ControlledWrite, Records: []string{"a"},
		Objects: 2, Writes: 3, Wait: 1500 * time.Millisecond, KeepOnFailure: true,
	}, configure(`{"writes": ["a"], "budget": {"objects": 2, "writes": 3}, "wait": 1500, "keepOnFailure": true}`).Scope)

	t.Setenv("LOANER_LEARN", "1")
	assert.Equal(t, guard.Draft, configure(`{"writes": ["a"]}`).Scope.Level)
}

func TestBadCallsAreAnswered(t *testing.T) {
	t.Setenv("LOANER_CONFIG", "")
	t.Setenv("LOANER_HOME", t.TempDir())
	folder := t.TempDir()
	const policy = "{base_url: 'http://127.0.0.1:1', identity: {from: /me, css: b}, accounts: [qa-alice]}"
	require.NoError(t, os.WriteFile(filepath.Join(folder, "loaner.yaml"), []byte(policy), 0o600))
	calls, toServer := io.Pipe()
	fromServer, answers := io.Pipe()
	served := make(chan error)
	go func() { served <- Serve(t.Context(), calls, answers) }()

	for _, c := range []struct{ method, params, want string }{
		{"hello", `{"protocol": 0}`, "update the older one"},
		{"hello", `{"protocol": 2, "folder": "/"}`, "no loaner.yaml"},
		{"end", `{}`, "must be hello"},
		{"hello", fmt.Sprintf(`{"protocol": 2, "folder": %q}`, folder), ""},
		{"start", `{"options": {"writes": "profile"}}`, "writes cannot be a JSON string; the options are"},
		{"start", `{"options": {"budget": {"writes": -1}}}`, "cannot be negative"},
		{"start", `{"options": true}`, "it cannot be a JSON bool"},
		{"end", `{}`, "loan has ended"},
	} {
		require.NoError(t, json.NewEncoder(toServer).Encode(message{ID: 7, Method: c.method, Params: []byte(c.params)}))
		var answer message
		require.NoError(t, json.NewDecoder(fromServer).Decode(&answer))
		assert.Equal(t, 7, answer.ID)
		assert.Contains(t, answer.Error, c.want)
	}
	require.NoError(t, toServer.Close())
	require.NoError(t, <-served)
	assert.ErrorContains(t, Serve(t.Context(), strings.NewReader("hello\n"), io.Discard), "read the worker's call")
}
