package create

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// So many objects are read that a POST might update in place of creating.
const maxAlike = 3

// InList takes a POST to a collection that has been read.
func InList(ctx context.Context, h *undo.Held, answer *undo.Answer) (*undo.Step, error) {
	body := h.Request.Body
	sent := undo.JSONFields(body.Doc)
	if body.IsForm() {
		texts := slices.DeleteFunc(slices.Clone(body.Fields), func(f payload.Field) bool { return f.File })
		doc, _ := undo.FormAsDocument(texts, nil) // it fails only for a file
		sent, _ = doc.(jsondoc.Object)
	} else if sent == nil {
		return nil, &undo.Unreadable{Reason: "it adds something other than one object to a list"}
	}
	u := &Undoer{Sent: sent}
	if u.Baseline, u.before = NewBaseline(ctx, &undo.Job{Client: h.Client, Write: h.Write}, answer); !u.Listed {
		return nil, &undo.Unreadable{Reason: "GET " + h.Write.URL + " answers with an error beside its list"}
	}
	items := u.before.Items
	for _, item := range items {
		if undo.ObjectID(item) == "" {
			return nil, &undo.Unreadable{
				Reason: "the items at " + h.Write.URL + " have no ids, so a new one could not be deleted",
			}
		}
	}
	if err := u.check(ctx, h); err != nil {
		return nil, err
	}
	u.Rivals = u.findRivals(h, items)
	alike := u.alike(items)
	if len(alike) > 0 {
		shown := undo.JSONFields(u.before.Find(alike[0]))
		u.Body = body
		u.Summaries = slices.ContainsFunc(jsondoc.Keys(sent), func(key string) bool { _, ok := shown[key]; return !ok })
	}
	before, err := u.readAlike(ctx, &undo.Job{Client: h.Client, Write: h.Write}, u.before, alike)
	return &undo.Step{Undoer: u, Before: append(before, u.readRivals(u.before)...)}, err
}

// alike returns the ids of the items that are alone in having a text that was sent, such as an address.
func (u *Undoer) alike(items []any) (ids []string) {
	for _, key := range jsondoc.Keys(u.Sent) {
		text, _ := u.Sent[key].(string)
		var having []string
		for _, item := range items {
			held, _ := undo.JSONFields(item)[key].(string)
			if text != "" && strings.EqualFold(strings.TrimSpace(text), held) {
				having = append(having, undo.ObjectID(item))
			}
		}
		if len(having) == 1 && len(ids) < maxAlike && !slices.Contains(ids, having[0]) {
			ids = append(ids, having[0])
		}
	}
	return ids
}

// check refuses what a delete would not take back, and a POST that names an
// object which exists, since that one would be updated and then deleted.
func (u *Undoer) check(ctx context.Context, h *undo.Held) error {
	noun := undo.LastSegment(h.Request.URL)
	if guess.NotTakenBack.NounIn(noun) || !u.Listed && guess.SentOff.NounIn(noun) {
		return &undo.Unreadable{Reason: "nothing shows that deleting would take back what a POST to " + noun + " does"}
	}
	id := undo.OwnID(u.Sent)
	if id == "" {
		return nil
	}
	doc, _, err := h.ReadDocument(ctx, h.Write, Member(h.Request.URL, id), false)
	if err != nil && !undo.IsUnreadable(err) {
		return err
	}
	if undo.ObjectID(doc) == id || slices.Contains(u.Known, id) {
		return &undo.Unreadable{Reason: fmt.Sprintf("it posts the id %s, which exists, to a collection", id)}
	}
	return nil
}

// Unlisted takes a POST to a plural noun that answers no GET for a create.
func Unlisted(ctx context.Context, h *undo.Held) (*undo.Step, error) {
	req := h.Request
	noun, u := undo.LastSegment(req.URL), &Undoer{Sent: undo.JSONFields(req.Body.Doc)}
	plural := strings.HasSuffix(noun, "s") && !strings.HasSuffix(noun, "ss")
	if req.Verb != http.MethodPost || len(u.Sent) == 0 || !plural || undo.IsAction(req.URL) ||
		guess.Singletons.In(noun) {
		return nil, &undo.Unreadable{Absent: true}
	}
	return &undo.Step{Undoer: u, Before: []any{}}, u.check(ctx, h)
}

// ByPut takes a PUT to a URL that answers 404 for a create, if that 404 can be
// believed: a server may also have no GET there at all.
func ByPut(ctx context.Context, h *undo.Held) (*undo.Step, error) {
	req, parent := h.Request, *h.Request.URL
	parent.RawQuery = ""
	if req.Header.Get("If-None-Match") != "*" {
		doc, _, err := h.ReadDocument(ctx, h.Write, parent.JoinPath("..").ResolveReference(&url.URL{}), false)
		items, listed := listIn(doc)
		if err != nil || !listed || (List{Items: items}).Find(undo.LastSegment(req.URL)) != nil {
			return nil, &undo.Unreadable{
				Absent: true,
				Reason: fmt.Sprintf("GET %s answers 404, so the record cannot be read", h.Write.URL),
			}
		}
	}
	return &undo.Step{Undoer: &Undoer{Sent: undo.JSONFields(req.Body.Doc), Put: true}, Before: []any{}}, nil
}
