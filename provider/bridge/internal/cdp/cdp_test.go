package cdp

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBothParsersReadWhatIsEncoded(t *testing.T) {
	for _, sent := range []Message{
		{ID: 1, SessionID: "s", Method: "Page.navigate", Params: []byte(`{"url":"a"}`)},
		{ID: 2, Result: []byte(`{"a":[1]}`)}, {ID: 3, Error: &Error{Code: -1, Message: "no"}},
	} {
		for _, parse := range []func([]byte, *Message) error{parseChecked, parseQuickly} {
			var got Message
			require.NoError(t, parse(sent.encode(), &got))
			assert.Equal(t, sent, got)
		}
	}
}

func TestALongEventCarriesItsBodyOnce(t *testing.T) {
	m := Message{Params: Encode(Object{"request": Object{"postData": strings.Repeat("x", longEvent), "postDataEntries": []int{1}}})}
	require.True(t, m.shorten())
	assert.JSONEq(t, `{"request": {"postData": null, "postDataEntries": [1]}}`, string(m.Params))
}
