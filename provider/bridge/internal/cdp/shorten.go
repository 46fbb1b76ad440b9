package cdp

import (
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
)

// longEvent is the size from which an event carries a request's body only once.
const longEvent = 1 << 20

var errTooLong = &Error{Code: -32000, Message: fmt.Sprintf("the answer is over Loaner's limit of %d MB", MaxFrame>>20)}

// shorten cuts a request's body out of an event that is long, and reports whether m is then within the limit.
// Chrome gives a body twice: as text, in which a byte can take six characters, and as entries in base64.
func (m *Message) shorten() bool {
	if len(m.Params) > longEvent {
		m.blank("request.postData")
	}
	if len(m.Params) > MaxFrame {
		m.blank("request.postDataEntries")
	}
	return len(m.Params)+len(m.Result) <= MaxFrame
}

func (m *Message) blank(path string) {
	if value := gjson.GetBytes(m.Params, path); value.Index > 0 {
		m.Params = slices.Concat(m.Params[:value.Index], []byte("null"), m.Params[value.Index+len(value.Raw):])
	}
}
