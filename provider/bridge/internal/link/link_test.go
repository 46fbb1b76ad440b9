package link

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

func TestABrowserThatIsQuittingCountsAsGone(t *testing.T) {
	listener := listenForTest(t)
	ws := greet(t, listener, func(nonce, _ string) string { return prove(testSecret, "extension "+nonce) })
	e, err := listener.Accept(t.Context())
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
