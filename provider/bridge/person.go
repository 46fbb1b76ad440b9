package bridge

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

var errNoExtension = errors.New("this browser has no Loaner extension")

// Question is put to the person in a window of the extension.
type Question struct {
	Title string `json:"title"`
	// Yes labels the button that agrees.
	Yes     string   `json:"yes"`
	Changes []Change `json:"changes,omitempty"`
	Facts   []Fact   `json:"facts,omitempty"`
	// Visit is a page that the person is invited to open in a tab of their own.
	Visit string `json:"visit,omitempty"`
	// Timeout is how long they have. No answer is a no.
	Timeout time.Duration `json:"-"`
}

// Change is one value that a [Question] is about.
type Change struct {
	Field string `json:"field"`
	Old   string `json:"old"`
	New   string `json:"new"`
}

// Fact is one labelled line of a [Question].
type Fact struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}

// Ask reports whether the person agreed in time.
func (b *Browser) Ask(ctx context.Context, q Question) (bool, error) {
	if !b.attended {
		return false, errors.New("nobody is at this browser")
	}
	return b.ask(ctx, "ask", q)
}

// AskToPair asks the person to lend this profile from now on.
func (b *Browser) AskToPair(ctx context.Context, q Question) (bool, error) {
	return b.ask(ctx, "pair", q)
}

func (b *Browser) ask(ctx context.Context, method string, q Question) (bool, error) {
	params := struct {
		Question
		ID       string `json:"id"`
		Deadline int64  `json:"deadline"`
	}{q, rand.Text(), time.Now().Add(q.Timeout).UnixMilli()}
	var answer struct{ Yes bool }
	err := b.callExtension(ctx, method, params, &answer)
	if err != nil {
		b.conn.Send("", "Loaner.withdraw", cdp.Object{"id": params.ID}, nil)
	}
	return answer.Yes, err
}

// Status is what is going on in a browser, over all processes that use it.
type Status struct {
	Tests []RunningTest `json:"loans"`
	// Tabs counts Loaner's tabs, and Rules its network rules.
	Tabs  int `json:"tabs"`
	Rules int `json:"rules"`
}

// RunningTest is a test that has tabs in the browser.
type RunningTest struct {
	Test    string `json:"test"`
	Account string `json:"account"`
	Level   string `json:"level"`
	App     string `json:"app"`
}

// Status asks the extension what is going on.
func (b *Browser) Status(ctx context.Context) (status Status, err error) {
	err = b.callExtension(ctx, "status", nil, &status)
	return status, err
}

// Installation describes the extension. It is zero for a browser without one.
func (b *Browser) Installation() Installation {
	if h, ok := b.host.(*extensionHost); ok {
		return h.installation
	}
	return Installation{}
}

// ReloadExtension makes Chrome read the extension's files again, which ends this connection.
// It is refused while tests are running.
func (b *Browser) ReloadExtension(ctx context.Context) error {
	if err := b.callExtension(ctx, "reload", nil, nil); err != nil {
		return err
	}
	select {
	case <-b.closed:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (b *Browser) callExtension(ctx context.Context, method string, params, result any) error {
	h, ok := b.host.(*extensionHost)
	if !ok {
		return errNoExtension
	}
	return h.call(ctx, method, params, result)
}
