package record

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

var placeholder = regexp.MustCompile(`\{((?:sent|old|new|now)\.[^{}\s]+|[A-Za-z_][A-Za-z0-9_-]*)\}`)

// Names returns the names in a template's braces.
func Names(template string) []string {
	var names []string
	for _, m := range placeholder.FindAllStringSubmatch(template, -1) {
		names = append(names, m[1])
	}
	return names
}

// Names returns the names in the probe's templates.
func (p Probe) Names() []string {
	return Names(strings.Join([]string{p.From, p.CSS, p.JSON, p.Regex, p.Query}, " "))
}

// Vars holds the values of template names: strings, or typed JSON values.
type Vars map[string]any

// IsBuiltin reports whether a name is one of Loaner's rather than a path variable.
func IsBuiltin(name string) bool {
	kind, _, _ := strings.Cut(name, ".")
	return kind == "sent" || kind == "old" || kind == "new" || strings.HasPrefix(name, "now.") ||
		name == "url" || name == "page" || name == "location"
}

// expand leaves unknown names alone, since GraphQL and regular expressions have braces of their own.
func (v Vars) expand(template string, escape func(before, value string) string) (string, error) {
	var out strings.Builder
	end := 0
	for _, m := range placeholder.FindAllStringSubmatchIndex(template, -1) {
		name := template[m[2]:m[3]]
		value, ok := v[name]
		if !ok && IsBuiltin(name) && (strings.Contains(name, ".") || !strings.Contains(template, "(")) {
			return "", fmt.Errorf("{%s} has no value", name)
		} else if ok {
			out.WriteString(template[end:m[0]])
			out.WriteString(escape(out.String(), jsondoc.Text(value)))
			end = m[1]
		}
	}
	return out.String() + template[end:], nil
}

// Text fills in a template with the values as they are.
func (v Vars) Text(template string) (string, error) {
	return v.expand(template, func(_, value string) string { return value })
}

// URL fills in a URL. A value at its start is a URL itself; any other is escaped.
func (v Vars) URL(template string) (string, error) {
	var bad error
	filled, err := v.expand(template, func(before, value string) string {
		switch {
		case before == "":
			return value
		case strings.Contains(before, "?"):
			return url.QueryEscape(value)
		case value == "" || value == "." || value == "..":
			bad = fmt.Errorf("the value %q would make %s another URL", value, template)
		}
		return url.PathEscape(value)
	})
	if err != nil {
		return "", err
	}
	return filled, bad
}

// Value fills in the templates in a JSON value. A string that is one name and
// no more becomes that name's value, with its type.
func (v Vars) Value(template any) (_ any, err error) {
	switch t := jsondoc.Clone(template).(type) {
	case string:
		if value, ok := v[strings.Trim(t, "{}")]; ok && placeholder.FindString(t) == t {
			return value, nil
		}
		if graphQL.MatchString(t) {
			return v.expand(t, escapeQuoted)
		}
		return v.Text(t)
	case jsondoc.Object:
		for key := range t {
			if t[key], err = v.Value(t[key]); err != nil {
				return nil, err
			}
		}
		return t, nil
	case []any:
		for i := range t {
			if t[i], err = v.Value(t[i]); err != nil {
				return nil, err
			}
		}
		return t, nil
	}
	return template, nil
}

var graphQL = regexp.MustCompile(`^\s*mutation\b[^{]*\{`)

// Probe fills in a probe, so that no value can become part of its syntax.
func (v Vars) Probe(p Probe) (_ Probe, err error) {
	if p.From, err = v.URL(p.From); err != nil {
		return p, err
	}
	if p.CSS, err = v.expand(p.CSS, escapeCSS); err != nil {
		return p, err
	}
	if p.JSON, err = v.expand(p.JSON, escapeQuoted); err != nil {
		return p, err
	}
	if p.Query, err = v.expand(p.Query, escapeQuoted); err != nil {
		return p, err
	}
	p.Regex, err = v.expand(p.Regex, func(_, value string) string { return regexp.QuoteMeta(value) })
	return p, err
}

func escapeCSS(_, value string) string {
	var out strings.Builder
	for i, r := range value {
		if unicode.IsLetter(r) || i > 0 && unicode.IsDigit(r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, `\%06x `, r)
		}
	}
	return out.String()
}

var plain = regexp.MustCompile(`^[\w-]+$`)

// escapeQuoted escapes a value for a string, adding the quotes where the template has none and it needs them.
func escapeQuoted(before, value string) string {
	quoted := string(jsondoc.Encode(value))
	inString := (strings.Count(before, `"`)-strings.Count(strings.ReplaceAll(before, `\\`, ""), `\"`))%2 == 1
	if inString || plain.MatchString(value) {
		return quoted[1 : len(quoted)-1]
	}
	return quoted
}
