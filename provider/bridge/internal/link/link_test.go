package link

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

func TestABrowserThatIsQuittingCountsAsGone(t *testing.T) {
	door := openTestDoor(t)
	ws := greet(t, door, func(nonce, _ string) string { return prove(doorSecret, "extension "+nonce) })
	e, err := door.Accept(t.Context())
	require.NoError(t, err)
	l := e.Relay()
	defer l.Close()
	go func() {
		for m := (cdp.Message{}); ws.ReadJSON(&m) == nil; {
			_ = ws.WriteJSON(cdp.Message{ID: m.ID, Error: &cdp.Error{Message: "The browser is shutting down."}})
		}
	}()

	err = l.To(Ref{SessionID: "tab"}).Call(t.Context(), "Network.enable", nil, nil)
	require.ErrorIs(t, err, cdp.ErrClosed)
	assert.ErrorContains(t, l.Wait(), "shutting down")
}
