package payload

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

// React calls a server action in one of three shapes:
//
//   - by script, with the id in a header and a JSON list of arguments for a body;
//   - the same, where an argument is a form: the list is then the part "0" of a multipart body, in which "$K1" stands
//     for the parts "_1_NAME", or "1_NAME" before React 19.2;
//   - before the page's scripts have run, as a plain form whose "$ACTION_" fields hold the id and the bound arguments.
const actionHeader = "Next-Action"

// FormKind is the kind of a server action's argument that is a form.
const FormKind = "form"

var (
	formPart = regexp.MustCompile(`^_?\d+_`)
	rowPart  = regexp.MustCompile(`^\d*$`)
)

func isActionEnvelope(name string) bool {
	return rowPart.MatchString(name) || strings.HasPrefix(withoutFormPart(name), "$ACTION_")
}

func withoutFormPart(name string) string { return formPart.ReplaceAllString(name, "") }

func (r *Request) serverAction() []*Request {
	id, arguments := r.Header.Get(actionHeader), r.Body.Doc
	fields := Group(r.Body.Fields)
	if id == "" {
		if id, arguments = plainAction(r.Body.Fields); id == "" {
			return nil
		}
	} else if r.Body.IsForm() {
		arguments, _ = parseJSON([]byte(fields.Get("0"))) // without a list, it takes nothing that a pattern could name
	}
	op := &Operation{Protocol: ServerAction, Name: id}
	list, _ := arguments.([]any)
	for i, argument := range list {
		kind := kindOf(argument)
		if kind == FormKind {
			kind += formIDs(r.Body.Fields)
		}
		op.Takes = append(op.Takes, kind)
		// Flat has named the nested values of a JSON body already, though not a list of plain ones.
		jsondoc.Leaves(strconv.Itoa(i), argument, func(name string, value any) {
			text, plain := plainValue(value)
			if plain && (r.Body.IsForm() || rowPart.MatchString(name)) {
				op.Arguments = append(op.Arguments, Field{Name: name, Value: text})
			}
		})
	}
	return []*Request{r.part(op, r.Body)}
}

// plainAction reads the action of a form that the browser submitted itself. The last one that it names counts.
func plainAction(fields []Field) (id string, arguments []any) {
	byName := Group(fields)
	for _, f := range fields {
		if own, ok := strings.CutPrefix(f.Name, "$ACTION_ID_"); ok {
			id, arguments = own, nil
		} else if n, ok := strings.CutPrefix(f.Name, "$ACTION_REF_"); ok {
			var reference struct{ ID, Bound string }
			if json.Unmarshal([]byte(byName.Get("$ACTION_"+n+":0")), &reference) != nil {
				return "", nil
			}
			bound, _ := parseJSON([]byte(byName.Get("$ACTION_" + n + ":" + strings.TrimPrefix(reference.Bound, "$@"))))
			id = reference.ID
			arguments, _ = bound.([]any)
		}
	}
	return id, append(arguments, "$K")
}

// plainValue returns the text of an argument, unless it is one of React's references.
func plainValue(value any) (text string, plain bool) {
	text = jsondoc.Text(value)
	if strings.HasPrefix(text, "$$") {
		return text[1:], true
	}
	return text, !strings.HasPrefix(text, "$")
}

func kindOf(argument any) string {
	switch v := argument.(type) {
	case nil:
		return "null"
	case bool:
		return "boolean"
	case []any:
		return "list"
	case jsondoc.Object:
		return "object"
	case string:
		if _, plain := plainValue(v); plain {
			return "string"
		} else if v == "$undefined" {
			return "null"
		} else if strings.HasPrefix(v, "$K") {
			return FormKind
		}
		return "object"
	}
	return "number"
}

// formIDs lists a form's ids, which tell one that edits from one that creates.
func formIDs(fields []Field) string {
	var ids []string
	for _, f := range fields {
		if name := withoutFormPart(f.Name); guess.IsID(name) && f.Value != "" {
			ids = append(ids, name)
		}
	}
	if slices.Sort(ids); len(ids) == 0 {
		return ""
	}
	return "(" + strings.Join(slices.Compact(ids), ",") + ")"
}
