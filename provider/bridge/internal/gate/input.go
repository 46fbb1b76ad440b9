package gate

import (
	"cmp"
	"maps"
	"net/url"

	"github.com/loaner/loaner/provider/bridge/internal/weburl"
	"github.com/loaner/loaner/provider/lending"
)

// Input is what the test has done in its pages, which its requests may follow from.
type Input struct {
	clicked, typed string                // the labels of the last controls
	page           string                // where the last was used
	passwords      map[string]Field      // by input
	filled         map[string]url.Values // by page
}

// Field is what an input holds.
type Field struct{ Name, Value string }

// Used notes that a control was clicked or changed, or else typed in.
func (in *Input) Used(page, label string, typed bool) {
	if in.page = pathOf(page); typed {
		in.typed = label
	} else {
		in.clicked = label
	}
}

// Holds notes the value of a password input.
func (in *Input) Holds(id string, p Field) {
	if in.passwords == nil {
		in.passwords = map[string]Field{}
	}
	in.passwords[id] = p
}

// Filled notes what script had put into a blank control when the test came to it.
func (in *Input) Filled(page string, f Field) {
	if in.filled == nil {
		in.filled = map[string]url.Values{}
	}
	if page = pathOf(page); in.filled[page] == nil {
		in.filled[page] = url.Values{}
	}
	in.filled[page].Set(f.Name, f.Value)
}

// Control is the label of the control that was used last.
func (in *Input) Control() string { return cmp.Or(in.clicked, in.typed) }

// Forget forgets the controls.
func (in *Input) Forget() { *in = Input{passwords: in.passwords} }

// describe adds it to a request of the tab at page. One that has moved on since, without a load, has not been used.
func (in *Input) describe(r *lending.Request, page string) {
	r.Control, r.Prompted = in.Control(), in.page != "" && in.page == pathOf(page)
	r.Passwords, r.Filled = url.Values{}, maps.Clone(in.filled[pathOf(page)])
	for _, p := range in.passwords {
		r.Passwords.Add(p.Name, p.Value)
	}
}

func pathOf(page string) string { return weburl.WithoutQuery(withoutFragment(page)) }
