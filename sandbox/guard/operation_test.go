package guard_test

import (
	"bytes"
	"fmt"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/guard"
)

// action is a server action as a page's script calls it. parts are a form's names and values.
func (r *run) action(id, control, arguments string, parts ...string) *gate.Request {
	contentType, body := "text/plain;charset=UTF-8", arguments
	if strings.Contains(arguments, "$K1") {
		for i := 0; i < len(parts); i += 2 {
			parts[i] = "_1_" + parts[i]
		}
		contentType, body = inParts(append(parts, "0", arguments)...)
	}
	req := r.request("POST", "/tasks", contentType, body)
	req.Header.Set("Next-Action", id)
	req.Control = control
	return req
}

func inParts(parts ...string) (contentType, body string) {
	var out bytes.Buffer
	writer := multipart.NewWriter(&out)
	for pair := range slices.Chunk(parts, 2) {
		_ = writer.WriteField(pair[0], pair[1])
	}
	_ = writer.Close()
	return writer.FormDataContentType(), out.String()
}

func (s *site) taskPage() {
	s.HandleFunc("GET /tasks", func(w http.ResponseWriter, _ *http.Request) {
		page(w, `<ul><li data-id=1><input name=title value=Plan></li></ul>`)
	})
	s.HandleFunc("POST /tasks", func(http.ResponseWriter, *http.Request) {})
}

func TestRecordAdmitsOneServerAction(t *testing.T) {
	const (
		create = `
    watch: {id: {css: li, attr: data-id}}
    undo: {send: "DELETE /api/tasks/{new.id}"}`
		rename = `
    watch: {title: {css: "li[data-id='{sent.0}'] input"}}
    undo: {submit: "{page}", set: {title: "{old.title}"}}`
	)
	calls := map[string]func(*run) *gate.Request{
		"create": func(r *run) *gate.Request { return r.action("a1", "Add", `["$K1"]`, "title", "x") },
		"rename": func(r *run) *gate.Request { return r.action("b2", "Rename", `[1,"$K1"]`, "title", "x") },
		"done":   func(r *run) *gate.Request { return r.action("c3", "Done", `[1,true]`) },
		"delete": func(r *run) *gate.Request { return r.action("d4", "×", `[1,"$K1"]`, "$ACTION_REF_2", "") },
		"drop":   func(r *run) *gate.Request { return r.action("e5", "", `["$K1"]`, "id", "1") },
		"rename before hydration": func(r *run) *gate.Request {
			contentType, body := inParts("$ACTION_REF_2", "", "$ACTION_2:0", `{"id":"b2","bound":"$@1"}`,
				"$ACTION_2:1", "[1]", "title", "x")
			req := r.request("POST", "/tasks", contentType, body)
			req.Kind, req.Control = gate.Navigation, "Rename"
			return req
		},
	}
	for record, admitted := range map[string]string{
		"POST /tasks" + create:                                "create",
		"POST /tasks Next-Action:*" + create:                  "create",
		"POST /tasks takes=form title=* control=Add" + create: "create",
		"POST /tasks" + rename:                                "rename",
		"POST /tasks takes=number,form title=*" + rename:      "rename",
		"POST /tasks control=Rename" + rename:                 "rename",
	} {
		for name, call := range calls {
			t.Run(fmt.Sprintf("%.45s/%s", record, name), func(t *testing.T) {
				s := newSite(t, "records:\n  task:\n    match: "+record)
				s.taskPage()
				r := s.begin(writes("task")).open("/tasks")
				v := r.Judge(t.Context(), call(r))
				require.Equal(t, strings.HasPrefix(name, admitted), v.Action == gate.Send, v.Reason)
				r.Crash()
			})
		}
	}

	t.Run("two that look alike", func(t *testing.T) {
		s := newSite(t, "records:\n  task:\n    match: POST /tasks takes=number,form"+rename)
		s.taskPage()
		r := s.begin(writes("task")).open("/tasks")
		r.sent(r.do(calls["rename"](r)))
		require.Contains(t, r.do(r.action("f6", "", `[1,"$K1"]`, "title", "x")).Reason, "it has let another through")
		r.Crash()
	})
}

func TestCallsAreJudgedOneByOne(t *testing.T) {
	s := newSite(t, `pass:
  - POST /trpc/item.search
  - POST /trpc/old.one,old.two
  - POST /rpc method=search
  - POST /rpc method=page 0=1
  - "POST /ping X-Purpose: read*"
risky: ["POST /trpc/item.pay"]
drop: ["POST /rpc method=log"]
`)
	const call = `{"jsonrpc":"2.0","id":1,"method":%q,"params":[%d]}`
	rpc := func(methods ...string) string {
		for i, method := range methods {
			methods[i] = fmt.Sprintf(call, method, i+1)
		}
		return "[" + strings.Join(methods, ",") + "]"
	}
	for _, c := range []struct {
		path, body, purpose string
		want                gate.Action
		reason              string
	}{
		{path: "/trpc/item.search,item.search?batch=1", body: `{"0":{},"1":{}}`, want: gate.Send},
		{path: "/trpc/item.search,item.rename?batch=1", body: `{"0":{},"1":{}}`, reason: "match: POST /trpc/item.rename"},
		{path: "/trpc/item.search%2Citem.pay?batch=1", body: `{"0":{},"1":{}}`, reason: "high risk"},
		{path: "/trpc/item.delete?batch=1", body: `{"0":{"id":1}}`, reason: "no record could undo it"},
		{path: "/trpc/old.one,old.two?batch=1", body: `{"0":{},"1":{}}`, want: gate.Send},
		{path: "/rpc", body: rpc("page", "search"), want: gate.Send},
		{path: "/rpc", body: rpc("search", "page"), reason: "match: POST /rpc method=page"},
		{path: "/rpc", body: rpc("log", "log"), want: gate.Swallow},
		{path: "/rpc", body: rpc("log", "rename"), reason: "read-only"},
		{path: "/index.php?route=account/edit&lang=en", body: `{}`, reason: "match: POST /index.php route=account/edit\n"},
		{path: "/ping", body: `{}`, purpose: "reading", want: gate.Send},
		{path: "/ping", body: `{}`, purpose: "writing", reason: "read-only"},
		{path: "/ping", body: `{"X-Purpose":"reading"}`, reason: "read-only"},
	} {
		r := s.begin(guard.Scope{})
		r.header.Set("X-Purpose", c.purpose)
		v := r.Judge(t.Context(), r.request("POST", c.path, "application/json", c.body))
		require.Equal(t, c.want, v.Action, "%s %s: %s", c.path, c.body, v.Reason)
		require.Contains(t, v.Reason, c.reason)
		_, _ = r.end()
	}
}

func TestValuesHoldInsideAProcedure(t *testing.T) {
	s := newSite(t, `records:
  tier:
    match: POST /trpc/setTier
    values: {tier: [free]}
    watch: {tier: {from: "/api/customers/{sent.id}", json: tier}}
`)
	s.resource("/api/customers/7", `{"id":7,"tier":"free"}`)
	r := s.begin(writes("tier"))
	r.refused(r.json("POST", "/trpc/setTier?batch=1", `{"0":{"json":{"id":7,"tier":"pro"}}}`), "not among the values")
}

func TestLinkThatActsIsHeld(t *testing.T) {
	s := newSite(t, "")
	follow := func(scope guard.Scope, path string) gate.Action {
		r := s.begin(scope)
		defer func() { _, _ = r.end() }()
		req := r.request("GET", path, "", "")
		req.Kind = gate.Navigation
		return r.Judge(t.Context(), req).Action
	}
	learning := guard.Scope{Level: guard.Draft, Learn: true}
	require.Equal(t, gate.Refuse, follow(guard.Scope{}, "/post.php?post=1&action=trash&_wpnonce=5f3a9c01bd"))
	require.Equal(t, gate.Send, follow(guard.Scope{}, "/edit.php?s=word&_wpnonce=5f3a9c01bd"))
	require.Equal(t, gate.Send, follow(guard.Scope{}, "/post.php?post=1&action=delete"), "it asks first")
	require.Equal(t, gate.Swallow, follow(learning, "/post.php?post=1&action=bin&_wpnonce=5f3a9c01bd"))
	require.Equal(t, gate.Send, follow(learning, "/authorize?client_id=a&nonce=5f3a9c01bd"))
	require.NotContains(t, s.requests(), "GET /post.php")
}
