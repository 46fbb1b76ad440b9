package payload

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/formatter"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

var (
	// A string is matched first in each, so that nothing inside one is taken for syntax.
	spacing  = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\s+`)
	variable = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\$\w+`)
	literal  = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\b\d+\b`)
	enum     = regexp.MustCompile(`^[A-Z][A-Z_0-9]*$`)
)

// Queries returns the GraphQL queries that a request posts, each on one line and with its variables written in.
func (r *Request) Queries() (queries []string) {
	batch, _ := r.graphQLBatch()
	for _, item := range batch {
		entry, _ := item.(jsondoc.Object)
		source := &ast.Source{Input: jsondoc.Text(entry["query"])}
		doc, err := parser.ParseQueryWithTokenLimit(source, maxTokens)
		if err != nil || r.Method != http.MethodPost {
			continue
		}
		op := doc.Operations.ForName(jsondoc.Text(entry["operationName"]))
		if op == nil || op.Operation != ast.Query {
			continue
		}
		values, _ := entry["variables"].(jsondoc.Object)
		definitions := op.VariableDefinitions
		op.VariableDefinitions, doc.Operations = nil, ast.OperationList{op}
		var text strings.Builder
		formatter.NewFormatter(&text).FormatQueryDocument(doc)
		queries = append(queries, variable.ReplaceAllStringFunc(OneLine(text.String()), func(word string) string {
			definition := definitions.ForName(word[1:])
			if word[0] != '$' || definition == nil {
				return word
			}
			if value, given := values[word[1:]]; given || definition.DefaultValue == nil {
				return graphQLValue(value, definition.Type.Name() != "String" && definition.Type.Name() != "ID")
			}
			return definition.DefaultValue.String()
		}))
	}
	return queries
}

// IsQuery reports whether a GraphQL document is well formed, and mutates nothing.
func IsQuery(document string) bool {
	mutations, ok := mutated(jsondoc.Object{"query": document})
	return ok && len(mutations) == 0
}

// OneLine returns a GraphQL document without its line breaks and indentation.
func OneLine(document string) string {
	if strings.Contains(document, "#") { // a comment would swallow the rest
		return document
	}
	return strings.TrimSpace(spacing.ReplaceAllStringFunc(document, func(match string) string {
		if match[0] == '"' {
			return match
		}
		return " "
	}))
}

// graphQLValue has no schema, and so takes a word in capitals for a member of an enum where it may be one.
func graphQLValue(value any, mayBeEnum bool) string {
	var items []string
	switch v := value.(type) {
	case jsondoc.Object:
		for _, key := range jsondoc.Keys(v) {
			items = append(items, key+": "+graphQLValue(v[key], mayBeEnum))
		}
		return "{ " + strings.Join(items, ", ") + " }"
	case []any:
		for _, item := range v {
			items = append(items, graphQLValue(item, mayBeEnum))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case string:
		if mayBeEnum && enum.MatchString(v) {
			return v
		}
	}
	return string(jsondoc.Encode(value))
}

// MapLiterals replaces the strings and the numbers in a GraphQL document.
func MapLiterals(document string, change func(value string) string) string {
	return literal.ReplaceAllStringFunc(document, func(match string) string {
		if match[0] == '"' {
			return `"` + change(match[1:len(match)-1]) + `"`
		}
		return change(match)
	})
}

// Unbatched returns a tRPC call as it is sent outside a batch, and any other request as it is.
func (r *Request) Unbatched() *Request {
	if !r.Speaks(TRPC) || !Group(r.Query).Has("batch") {
		return r
	}
	call, u := r.part(r.Operation, r.Body), *r.URL
	input := r.Body.Doc
	if IsRead(r.Verb) {
		input, _ = jsondoc.Parse([]byte(Group(r.Query).Get("input"))) // a query may have none
	}
	inputs, _ := input.(jsondoc.Object)
	call.Query = slices.DeleteFunc(slices.Clone(r.Query), func(f Field) bool {
		return f.Name == "batch" || f.Name == "input"
	})
	if own, given := inputs["0"]; given && IsRead(r.Verb) {
		call.Query = append(call.Query, Field{Name: "input", Value: string(jsondoc.Encode(own))})
	} else if given {
		call.Body.Doc = own
	}
	u.RawQuery, call.URL = EncodeQuery(call.Query), &u
	return call
}
