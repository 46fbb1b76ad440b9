package guard_test

import (
	"context"
	"errors"
	"fmt"
	"html"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A name says nothing of what its field is: any of these may be data, a stamp or a token.
var fieldNames = strings.Fields(`version lock last_seen token_count status updated_at modified etag revision note title
	city plan error nonce count created_at lock_version checksum tags`)

// column is a field of a generated server.
type column struct {
	name string
	// kind is text, number, flag, time or list for data. The server sets the others: counter, clock, seconds and hash
	// at each write, and token at each read.
	kind string
}

func (c column) isData() bool {
	return slices.Contains([]string{"text", "number", "flag", "time", "list"}, c.kind)
}

// habits are the ways in which a generated server is ordinary. The zero value is the simplest server.
type habits struct {
	normalises, sortsLists, dropsEmptyKeys, echoes bool
	// wipes empties the last column of data whenever the first one changes.
	wipes bool
	lag   time.Duration
	// late is the status of a write that commits a second after its answer.
	late int
	// ignoresUndo counts from 1. The outage starts at request downAt, and lasts for downFor.
	ignoresUndo, downAt, downFor int
	outage                       string
}

type version struct {
	at      time.Time
	objects map[string]object
	byUndo  bool
}

// world is a generated server, and the browser that is logged in to it. It runs on the test's clock, in its goroutine.
type world struct {
	habits
	traps
	rand    *rand.Rand
	style   string // form, PATCH, PUT, watch or create
	columns []column

	objects map[string]object // by id; "1" is the one that is edited
	history []version
	waiting []func()
	due     []time.Time
	serial  int

	requests, undos      int
	rollingBack, undoing bool
	// inVain says that a write of the test changed nothing, which no read can tell from one that is late.
	inVain bool
	// meanwhile is called before each request, and beforeUndo once, as the first undo arrives.
	meanwhile, beforeUndo func()
	// phone is never served, watching is the account's subscription, and current the object at the edited one's URL.
	phone, current string
	watching       bool
	log            []string
}

func (w *world) logf(format string, args ...any) {
	w.log = append(w.log, time.Now().Format("05.000 ")+fmt.Sprintf(format, args...))
}

func (w *world) data() []column {
	return slices.DeleteFunc(slices.Clone(w.columns), func(c column) bool { return !c.isData() })
}

// value returns one that no field has had, as far as its kind allows.
func (w *world) value(c column, old any, author string) any {
	w.serial++
	switch c.kind {
	case "number":
		return float64(w.serial)
	case "flag":
		return old != true
	case "time":
		return time.Now().Add(time.Duration(w.serial) * time.Second).UTC().Format(time.RFC3339)
	case "list":
		return []any{fmt.Sprint(author, w.serial, "a"), fmt.Sprint(author, w.serial, "b")}
	}
	return fmt.Sprint(author, " ", w.serial)
}

func empty(c column) any {
	return map[string]any{"text": "", "time": "", "number": 0.0, "flag": false, "list": []any{}}[c.kind]
}

// save stores values, whoever sent them.
func (w *world) save(id string, values object) {
	o := maps.Clone(w.objects[id])
	data := w.data()
	for _, c := range data {
		value, sent := values[c.name]
		if !sent {
			continue
		}
		if typed, ok := value.(string); ok && w.normalises && c.kind == "text" {
			value = strings.ToLower(strings.TrimSpace(typed))
		} else if list, ok := value.([]any); ok && w.sortsLists {
			value = slices.SortedFunc(slices.Values(list), func(a, b any) int { return strings.Compare(text(a), text(b)) })
			value = append([]any{}, value.([]any)...)
		}
		if o[c.name] = value; value == nil {
			o[c.name] = empty(c)
		}
	}
	if last := data[len(data)-1]; w.wipes && text(o[data[0].name]) != text(w.objects[id][data[0].name]) && !w.undoing {
		o[last.name] = empty(last)
	}
	w.stamp(o)
	w.put(id, o)
}

func (w *world) stamp(o object) {
	for _, c := range w.columns {
		switch c.kind {
		case "counter":
			n, _ := o[c.name].(float64)
			o[c.name] = n + 1
		case "clock":
			o[c.name] = time.Now().UTC().Format("2006-01-02T15:04:05.000000Z")
		case "seconds":
			o[c.name] = float64(time.Now().Unix())
		case "hash":
			o[c.name] = fmt.Sprintf("%08x1", w.rand.Uint32())
		}
	}
}

func (w *world) put(id string, o object) {
	if w.objects = maps.Clone(w.objects); o == nil {
		delete(w.objects, id)
	} else {
		w.objects[id] = o
	}
	w.history = append(w.history, version{time.Now(), w.objects, w.undoing})
}

// commit applies the late writes that are due.
func (w *world) commit() {
	for len(w.waiting) > 0 && !w.due[0].After(time.Now()) {
		apply := w.waiting[0]
		w.waiting, w.due = w.waiting[1:], w.due[1:]
		apply()
	}
}

// replica returns the objects as a read finds them.
func (w *world) replica() map[string]object {
	for _, v := range slices.Backward(w.history) {
		if time.Since(v.at) >= w.lag {
			return v.objects
		}
	}
	return w.history[0].objects
}

func (w *world) served(o object) object {
	o = maps.Clone(o)
	for _, c := range w.columns {
		if c.kind == "token" {
			o[c.name] = fmt.Sprintf("%08x1", w.rand.Uint32())
		} else if c.isData() && w.dropsEmptyKeys && w.style != "form" && w.style != "watch" && text(o[c.name]) == text(empty(c)) {
			delete(o, c.name)
		}
	}
	return o
}

func (*world) ScriptCookies(context.Context, string) (map[string]string, error) { return nil, nil }

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	time.Sleep(3 * time.Millisecond)
	w.commit()
	out := httptest.NewRecorder()
	if r.URL.Path == "/me" {
		page(out, `<b id=whoami>alice</b>`)
		return out.Result(), nil
	}
	if w.requests++; w.meanwhile != nil {
		w.meanwhile()
	}
	if r.Body == nil {
		r.Body = http.NoBody
	}
	switch down := w.requests >= w.downAt && w.requests < w.downAt+w.downFor; {
	case !down:
		w.serve(out, r)
	case w.outage == "refused":
		w.logf("%s %s: refused", r.Method, r.URL.Path)
		return nil, errors.New("connection refused")
	case w.outage == "maintenance":
		page(out, "<h1>Back soon</h1>")
	default:
		status, _ := strconv.Atoi(w.outage)
		reply(out, status, object{"message": "not now"})
	}
	if r.Method == http.MethodGet {
		w.logf("GET: %d %s", out.Code, text(w.replica()))
	} else {
		w.logf("%d %s", out.Code, text(w.objects))
	}
	return out.Result(), nil
}

func (w *world) serve(out http.ResponseWriter, r *http.Request) {
	id := strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/things"), "/")
	if w.current != "" {
		id = w.current
	}
	if before := w.beforeUndo; before != nil && r.Method != http.MethodGet {
		w.beforeUndo = nil
		before()
	}
	switch tag := r.Header.Get("If-Match"); {
	case r.Method == http.MethodGet:
		w.show(out, r, id)
		return
	case r.URL.Path == "/unwatch":
		w.watching = false
		return
	case tag != "" && tag != w.etag():
		out.WriteHeader(http.StatusPreconditionFailed)
		return
	}
	var answer object
	apply := w.writer(r, id, &answer)
	if w.rollingBack {
		if w.undos++; w.undos == w.ignoresUndo {
			w.logf("(ignored)")
			return
		}
	}
	if w.late != 0 && (!w.rollingBack || w.late == http.StatusAccepted) {
		w.waiting, w.due = append(w.waiting, apply), append(w.due, time.Now().Add(time.Second))
		out.WriteHeader(w.late)
		return
	}
	switch apply(); {
	case w.style == "form":
		http.Redirect(out, r, "/things/1", http.StatusSeeOther)
	case w.echoes && answer != nil:
		reply(out, http.StatusOK, w.served(answer))
	default:
		out.WriteHeader(http.StatusNoContent)
	}
}

func (w *world) writer(r *http.Request, id string, answer *object) func() {
	var values object
	if w.style == "form" {
		values = w.fromForm(r)
	} else {
		values = body(r)
	}
	w.logf("%s %s sends %s", r.Method, r.URL.Path, text(values))
	for _, c := range w.data() {
		if _, sent := values[c.name]; !sent && r.Method == http.MethodPut {
			values[c.name] = nil
		}
	}
	isUndo := w.rollingBack
	return func() {
		if w.watching = w.subscribes; w.unserved && w.style == "form" {
			w.phone = r.PostFormValue("phone")
		} else if phone, sent := values["phone"].(string); sent {
			w.phone = phone
		}
		w.undoing = isUndo
		defer func() { w.undoing = false }()
		switch {
		case r.Method == http.MethodDelete:
			w.put(id, nil)
			return
		case id == "" && w.existing(values) != "":
			*answer = w.objects[w.existing(values)]
			return
		case id == "":
			if w.twins {
				w.serial++
				w.put(fmt.Sprint(w.serial), object{"id": float64(w.serial)})
				w.save(fmt.Sprint(w.serial), values)
			}
			w.serial++
			id = fmt.Sprint(w.serial)
			w.objects = maps.Clone(w.objects)
			w.objects[id] = object{"id": float64(w.serial)}
		case id == "save":
			id = "1"
		}
		before := w.objects[id]
		w.save(id, values)
		w.inVain = w.inVain || !isUndo && !slices.ContainsFunc(w.data(), func(c column) bool {
			return text(before[c.name]) != text(w.objects[id][c.name])
		})
		*answer = w.objects[id]
	}
}

func (w *world) show(out http.ResponseWriter, r *http.Request, id string) {
	objects := w.replica()
	if w.etags && w.lag == 0 {
		out.Header().Set("ETag", w.etag())
	}
	switch o := objects[id]; {
	case id == "":
		list := []object{}
		for _, id := range w.listed(r) {
			list = append(list, w.served(objects[id]))
		}
		reply(out, http.StatusOK, list)
	case o == nil, w.searches:
		reply(out, http.StatusNotFound, object{"message": "no such thing"})
	case w.style == "form":
		page(out, "<h1>Thing</h1><form method=post>%s%s</form>", w.controls(w.served(o)), w.trapControls())
	default:
		reply(out, http.StatusOK, w.served(o))
	}
}

func formValues(value any) (values []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			values = append(values, item.(string))
		}
	case bool:
		if value {
			values = []string{"on"}
		}
	case float64:
		values = []string{strconv.FormatFloat(value, 'f', -1, 64)}
	case string:
		values = []string{value}
	}
	return values
}

func (w *world) controls(o object) (markup string) {
	for _, c := range w.columns {
		if c.kind == "flag" {
			markup += fmt.Sprintf("<input type=checkbox name=%s %s>", c.name, marked(o[c.name] == true, "checked"))
			continue
		}
		for _, value := range formValues(o[c.name]) {
			markup += fmt.Sprintf(`<input %s name=%s value="%s">`,
				marked(!c.isData() || c.kind == "list", "type=hidden"), c.name, html.EscapeString(value))
		}
	}
	return markup
}

func (w *world) fromForm(r *http.Request) object {
	values := object{}
	for _, c := range w.data() {
		switch sent := r.PostFormValue(c.name); c.kind {
		case "flag":
			values[c.name] = sent != ""
		case "number":
			values[c.name], _ = strconv.ParseFloat(sent, 64)
		case "list":
			list := []any{}
			for _, item := range r.PostForm[c.name] {
				list = append(list, item)
			}
			values[c.name] = list
		default:
			values[c.name] = sent
		}
	}
	return values
}
