package payload

import (
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

func (r *Request) jsonRPC() (calls []*Request) {
	batch, batched := r.Body.Doc.([]any)
	if !batched {
		batch = []any{r.Body.Doc}
	}
	for i, item := range batch {
		entry, _ := item.(jsondoc.Object)
		method, _ := entry["method"].(string)
		// A method in the URL may take the place of the body's.
		if entry["jsonrpc"] == nil || method == "" || Group(r.Query).Has("method") {
			return nil
		}
		body := r.Body
		body.Doc = entry
		op := &Operation{Protocol: JSONRPC, Index: i, Name: method, Arguments: positional("params.", entry["params"])}
		calls = append(calls, r.part(op, body))
	}
	return calls
}

// positional names the plain values in a list of arguments by their places.
func positional(prefix string, arguments any) (fields []Field) {
	list, _ := arguments.([]any)
	for i, value := range list {
		if jsondoc.IsScalar(value) {
			fields = append(fields, Field{Name: prefix + strconv.Itoa(i), Value: jsondoc.Text(value)})
		}
	}
	return fields
}

// Procedures returns a request for each tRPC procedure that r calls, or nil. That of a batch is a batch of one.
func (r *Request) Procedures() (calls []*Request) {
	query := Group(r.Query)
	folder, last := path.Split(r.URL.Path)
	if query.Get("batch") != "1" {
		if !guess.TRPC.In(folder) || last == "" {
			return nil
		}
		return []*Request{r.part(&Operation{Protocol: TRPC, Name: last}, r.Body)}
	}
	input := r.Body.Doc
	if IsRead(r.Verb) {
		input, _ = jsondoc.Parse([]byte(query.Get("input"))) // queries may have none
	}
	inputs, ok := input.(jsondoc.Object)
	names := strings.Split(last, ",")
	known := 0
	for i, name := range names {
		own := jsondoc.Object{}
		if value, given := inputs[strconv.Itoa(i)]; given {
			own["0"], known = value, known+1
		}
		call := r.part(&Operation{Protocol: TRPC, Index: i, Name: name}, r.Body)
		if call.Query = slices.Clone(r.Query); !IsRead(r.Verb) {
			call.Body.Doc = own
		} else if at := slices.IndexFunc(call.Query, func(f Field) bool { return f.Name == "input" }); at >= 0 {
			call.Query[at].Value = string(jsondoc.Encode(own))
		}
		call.URL = &url.URL{
			Scheme: r.URL.Scheme, Host: r.URL.Host, Path: folder + name, RawQuery: EncodeQuery(call.Query),
		}
		calls = append(calls, call)
	}
	if !ok && !IsRead(r.Verb) || known != len(inputs) || slices.Contains(names, "") {
		return nil
	}
	return calls
}
