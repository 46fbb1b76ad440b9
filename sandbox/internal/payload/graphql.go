package payload

import (
	"net/http"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

const maxTokens = 50_000

// Mutations returns a request for each root field that a GraphQL request would
// mutate, which is none for queries. ok is false for anything but well-formed
// GraphQL with nothing else in it.
func (r *Request) Mutations() (mutations []*Request, ok bool) {
	batch, batched := r.graphQLBatch()
	for i, item := range batch {
		entry, _ := item.(jsondoc.Object)
		operations, ok := mutated(entry)
		if !ok {
			return nil, false
		}
		body := r.Body
		if batched {
			body.Doc = entry
		}
		for _, op := range operations {
			op.Index = i
			mutations = append(mutations, r.part(op, body))
		}
	}
	return mutations, len(batch) > 0
}

// FormMutations is Mutations for GraphQL that is sent as a form: in the field "operations" of an upload, or in "query".
func (r *Request) FormMutations() (mutations []*Request, ok bool) {
	fields, plain := Group(r.Body.Fields), r.part(nil, Body{Encoding: JSON})
	switch {
	case len(fields["operations"]) == 1 && !fields.Has("query"):
		plain.Body.Doc, _ = parseJSON([]byte(fields.Get("operations"))) // then it has no batch
	case len(fields["query"]) == 1 && !fields.Has("operations") && !slices.ContainsFunc(persistedKeys, fields.Has):
		variables, _ := parseJSON([]byte(fields.Get("variables"))) // it may have none
		plain.Body.Doc = jsondoc.Object{"query": fields.Get("query"), "variables": variables}
	}
	return plain.Mutations()
}

func (r *Request) graphQLBatch() (batch []any, batched bool) {
	inURL := Group(r.Query)
	if r.Method == http.MethodGet {
		if len(inURL["query"]) == 0 {
			return nil, false
		}
		// Servers disagree on which of several counts, so all do.
		for _, query := range inURL["query"] {
			entry := jsondoc.Object{"query": query}
			if names := inURL["operationName"]; len(names) == 1 {
				entry["operationName"] = names[0]
			}
			batch = append(batch, entry)
		}
		return batch, false
	}
	if r.Verb != http.MethodPost || inURL.Has("query") {
		return nil, false
	}
	switch doc := r.Body.Doc.(type) {
	case []any:
		return doc, true
	case string:
		if strings.HasPrefix(r.Body.Type, "application/graphql") {
			return []any{jsondoc.Object{"query": doc}}, false
		}
	case jsondoc.Object:
		// A name in the URL may take the place of the body's.
		isOtherName := func(name string) bool { return name != jsondoc.Text(doc["operationName"]) }
		if !slices.ContainsFunc(inURL["operationName"], isOtherName) {
			return []any{doc}, false
		}
	}
	return nil, false
}

// persistedKeys hold the id under which a server keeps an operation's text.
var persistedKeys = []string{"id", "documentId", "doc_id", "queryId"}

// IsEnvelope reports whether a field of a GraphQL request says which operation to run, rather than with what.
func IsEnvelope(name string) bool {
	name, _, _ = strings.Cut(name, ".")
	return name == "query" || name == "operationName" || name == "extensions" || slices.Contains(persistedKeys, name)
}

func mutated(entry jsondoc.Object) (operations []*Operation, ok bool) {
	text, _ := entry["query"].(string)
	for key := range entry {
		if key != "variables" && !IsEnvelope(key) || text != "" && slices.Contains(persistedKeys, key) {
			return nil, false
		}
	}
	if name, _ := entry["operationName"].(string); jsondoc.Empty(entry["query"]) && name != "" {
		return []*Operation{{Name: name}}, true
	}
	doc, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: text}, maxTokens)
	if err != nil {
		return nil, false
	}
	// When the name picks no operation, a lenient server could run any of them.
	name := jsondoc.Text(entry["operationName"])
	executed := slices.DeleteFunc(slices.Clone(doc.Operations), func(op *ast.OperationDefinition) bool {
		return op.Name != name
	})
	if name == "" || len(executed) == 0 {
		executed = doc.Operations
	}
	for _, op := range executed {
		if op.Operation != ast.Mutation {
			continue
		}
		roots := rootFields(doc, op.SelectionSet, map[string]bool{})
		if len(roots) == 0 {
			return nil, false
		}
		for _, root := range roots {
			operation := &Operation{Name: op.Name, Field: root.Name}
			for _, argument := range root.Arguments {
				operation.literals("arguments."+argument.Name, argument.Value)
			}
			operations = append(operations, operation)
		}
	}
	return operations, len(executed) > 0
}

func rootFields(doc *ast.QueryDocument, selections ast.SelectionSet, seen map[string]bool) (roots []*ast.Field) {
	for _, selection := range selections {
		switch s := selection.(type) {
		case *ast.Field:
			if s.Name != "__typename" {
				roots = append(roots, s)
			}
		case *ast.InlineFragment:
			roots = append(roots, rootFields(doc, s.SelectionSet, seen)...)
		case *ast.FragmentSpread:
			if seen[s.Name] {
				continue
			}
			seen[s.Name] = true
			for _, fragment := range doc.Fragments {
				if fragment.Name == s.Name {
					roots = append(roots, rootFields(doc, fragment.SelectionSet, seen)...)
				}
			}
		}
	}
	return roots
}

func (op *Operation) literals(name string, value *ast.Value) {
	switch value.Kind {
	case ast.Variable:
	case ast.ObjectValue, ast.ListValue:
		for _, child := range value.Children {
			op.literals(strings.TrimSuffix(name+"."+child.Name, "."), child.Value)
		}
	default:
		op.Arguments = append(op.Arguments, Field{Name: name, Value: value.Raw})
	}
}
