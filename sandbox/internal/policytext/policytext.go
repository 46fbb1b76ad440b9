// Package policytext writes pieces of a policy, for remedies and suggestions.
package policytext

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/app"
	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/object"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

// Pattern returns a pattern for a request, with its ids as variables, and their values.
func Pattern(req *payload.Request, a *app.App) (line string, ids map[string]string) {
	ids = map[string]string{}
	line = req.Verb + " "
	if !a.Contains(req.URL) {
		line += pattern.OriginOf(req.URL)
	}
	segments := pattern.Segments(req.URL)
	for _, segment := range segments {
		if object.LooksLikeID(segment) {
			name := strings.TrimSuffix(fmt.Sprint("id", len(ids)+1), "1")
			ids[name], line = segment, line+"/{"+name+"}"
		} else {
			line += "/" + url.PathEscape(segment)
		}
	}
	if len(segments) == 0 || strings.HasSuffix(req.URL.Path, "/") {
		line += "/"
	}
	if req.Operation != nil {
		return line + " " + req.Operation.Condition(), ids
	}
	for _, name := range []string{"action", "_action", "op", "intent", pattern.OperationField} {
		if values := req.Exact(name); len(values) == 1 && plainWord.MatchString(values[0]) {
			line += " " + name + "=" + values[0]
		}
	}
	return line, ids
}

// RecordName returns a name for the record of a request.
func RecordName(req *payload.Request) string {
	name := ""
	for _, segment := range pattern.Segments(req.URL) {
		if !object.LooksLikeID(segment) && !field.HasWord(segment, "edit change update save add new create api") {
			name = segment
		}
	}
	if req.Operation != nil {
		name = cmp.Or(req.Operation.Field, req.Operation.Name)
	}
	return cmp.Or(strings.Join(field.Words(name), "-"), "record")
}

var (
	plainWord = regexp.MustCompile(`^[A-Za-z0-9_][\w.-]*$`)
	plainLine = regexp.MustCompile(`^[A-Za-z][\w ./={}%-]*(?:://[\w.:/%{}-]+)?$`)
)

// Text quotes a value in a block where YAML would misread it.
func Text(text string) string {
	if plainLine.MatchString(text) {
		return text
	}
	return strconv.Quote(strings.ReplaceAll(text, "${", "$${"))
}

// List writes items as a list of YAML.
func List(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		if quoted[i] = item; !plainWord.MatchString(item) || strings.EqualFold(item, "null") {
			quoted[i] = strconv.Quote(strings.ReplaceAll(item, "${", "$${"))
		}
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
