package credentials

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/guess"
	"github.com/loaner/loaner/provider/lending"
)

const (
	// maxText bounds what is kept of a request, and of its answer.
	maxText = 128 << 10
	// maxUnread is how many answers are kept in view: so many that may be renewals, and so many others.
	maxUnread = 16
)

// Exchange is a request that really went to the server. Its answer may have held a new token.
type Exchange struct {
	Sent string `json:"sent"` // its query and body
	Got  string `json:"got"`  // the answer's headers, and after [Exchange.Read] its body
	// Unread is set if the answer has a body that could not be read.
	Unread bool `json:"unread"`
	// Passed is set if it is neither a GET nor a write, and Named if its URL or fields speak of a login.
	Passed bool `json:"passed"`
	Named  bool `json:"named"`
	// At is when the answer came, by the browser's clock, in milliseconds since 1970.
	At int64 `json:"at"`

	id    string
	from  cdp.Session // whose page has the body
	early bool        // it was read before its body was whole
}

// Exchanges follows a session's requests, under its lock. Bodies are only read once a page has stored something.
type Exchanges struct {
	open   map[string]*Exchange // by network id
	unread []*Exchange
}

func newExchange(r *lending.Request, write bool) *Exchange {
	x := &Exchange{Sent: r.URL.RawQuery + " " + string(r.Body[:min(len(r.Body), maxText)])}
	x.Passed = !write && !lending.ReadOnly(r.Method)
	name := r.URL.Path
	if !x.Passed {
		name = path.Base(name) // much that is only read lies under /auth
	}
	x.Named = guess.Login(name) || guess.Renewal(name) || x.Passed && guess.Renewal(x.Sent)
	return x
}

// MaySpendToken reports whether a request that is no write has a body that could, and whether it speaks of a login.
func MaySpendToken(r *lending.Request) (may, named bool) {
	if lending.ReadOnly(r.Method) || r.Partial || len(r.Body) > maxText || !utf8.Valid(r.Body) {
		return false, false
	}
	return true, newExchange(r, false).Named
}

// Begin notes that a page's request is being sent, and returns its exchange if it could bring a token.
func (e *Exchanges) Begin(id string, from cdp.Session, r *lending.Request, write bool, fragment string) *Exchange {
	if r.Kind == lending.Subresource || r.Method == http.MethodOptions || id == "" {
		return nil
	}
	x := newExchange(r, write)
	x.id, x.from = id, from
	if before := e.open[id]; before != nil { // the server chose this URL
		x.Sent, x.Got = before.Sent, r.URL.RawQuery+" "+fragment
		x.Passed, x.Named = before.Passed, before.Named || x.Named
	}
	if e.open == nil {
		e.open = map[string]*Exchange{}
	}
	e.open[id] = x
	return x
}

// Answer takes a Network.responseReceived event.
func (e *Exchanges) Answer(id string, status int, event json.RawMessage) {
	x := e.open[id]
	if x == nil || status >= http.StatusBadRequest {
		return
	}
	x.Got += " " + gjson.GetBytes(event, "response.headers").Raw
	x.At = gjson.GetBytes(event, "response.responseTime").Int()
	e.keep(x)
}

// End forgets a request that has ended, and reports whether it has to be read again. A page can store what it was
// sent before Chrome reports the end of that.
func (e *Exchanges) End(id string) (again bool) {
	x := e.open[id]
	delete(e.open, id)
	return x != nil && x.early
}

// Add notes a request that no page made, with its answer.
func (e *Exchanges) Add(r *lending.Request, write bool, response *lending.Response) {
	if response != nil && response.Status < http.StatusBadRequest && len(response.Body) <= maxText {
		x := newExchange(r, write)
		x.Got = string(cdp.Encode(response.Header)) + " " + string(response.Body)
		e.keep(x)
	}
}

func (e *Exchanges) keep(x *Exchange) {
	x.At = cmp.Or(x.At, time.Now().UnixMilli())
	e.unread = append(e.unread, x)
	alike := 0
	for i, other := range slices.Backward(e.unread) {
		if (other.Passed || other.Named) == (x.Passed || x.Named) {
			if alike++; alike > maxUnread {
				e.unread = slices.Delete(e.unread, i, i+1)
				return
			}
		}
	}
}

// Read asks for the bodies of the answers since the last call. Call it at once: a page that navigates forgets them.
// The function that it returns waits for them, and needs no lock.
func (e *Exchanges) Read() (wait func(giveUp <-chan struct{}) []Exchange) {
	var bodies []chan Exchange
	var arriving []*Exchange
	for _, x := range e.unread {
		if x.early = e.open[x.id] == x; x.early {
			arriving = append(arriving, x)
		}
		body := make(chan Exchange, 1)
		bodies = append(bodies, body)
		x.read(body)
	}
	e.unread = arriving
	return func(giveUp <-chan struct{}) (read []Exchange) {
		for _, body := range bodies {
			select {
			case x := <-body:
				read = append(read, x)
			case <-giveUp:
			}
		}
		return read
	}
}

// Unfinished returns those that were read too early and never ended, as their page was taken down.
func (e *Exchanges) Unfinished() (lost []Exchange) {
	for _, x := range e.unread {
		if x.early {
			x.Unread = true
			lost = append(lost, *x)
		}
	}
	return lost
}

func (x Exchange) read(done chan<- Exchange) {
	if x.id == "" {
		done <- x
		return
	}
	x.from.Send("Network.getResponseBody", cdp.Object{"requestId": x.id}, func(result json.RawMessage, err error) {
		body := gjson.GetBytes(result, "body").Str
		if gjson.GetBytes(result, "base64Encoded").Bool() {
			decoded, _ := base64.StdEncoding.DecodeString(body)
			body = cmp.Or(string(decoded), body)
		}
		x.Got, x.Unread = x.Got+" "+body[:min(len(body), maxText)], err != nil && !x.early
		done <- x
	})
}
