// Package policy decodes a YAML file into a struct, strictly but as people
// write it, and remembers the line of every value.
package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxErrors is how many errors about one file are shown.
const maxErrors = 10

const (
	maxBytes = 1 << 20
	maxNodes = 200_000
	maxDepth = 32
	// maxText bounds the text that aliases expand to, and maxMessage each end of an error.
	maxText    = 4 << 20
	maxMessage = 200
)

// Source knows where a file's values came from. Paths are dotted: "records.tag.match.0".
type Source struct {
	File  string
	lines map[string]int
	// Unset holds the errors for unset variables at the paths that may have them.
	Unset map[string]error
}

// Errorf returns an error that starts with the path's file and line. s may be nil.
func (s *Source) Errorf(path, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if s == nil {
		return fmt.Errorf("policy: %s: %w", path, err)
	}
	return fmt.Errorf("%s: %s: %w", s.Where(path), path, err)
}

// Where returns "file:line" for the path, or for the nearest one above it that the file has.
func (s *Source) Where(path string) string {
	if s == nil {
		return "the policy"
	}
	for ; path != ""; path = path[:max(0, strings.LastIndex(path, "."))] {
		if line, ok := s.lines[path]; ok {
			return s.File + ":" + strconv.Itoa(line)
		}
	}
	return s.File
}

// Has reports whether the file has the path's key. s may be nil.
func (s *Source) Has(path string) bool { return s != nil && s.lines[path] > 0 }

// decodeFile reads the file into the struct that into points at, by its yaml tags.
//
// One value will do for a list, a struct with a Name may be just the name, and a
// list of two-field structs without tags is written as a mapping. optional says
// at which paths an unset ${VAR} is no error yet.
func decodeFile(file string, into any, optional func(path string) bool) (*Source, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	decoded := transform.NewReader(f, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	data, err := io.ReadAll(io.LimitReader(decoded, maxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", file, err)
	}
	if len(data) > maxBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", file, maxBytes>>20)
	}

	// Braces mean something to YAML, so variables are hidden from it.
	parser := yaml.NewDecoder(strings.NewReader(variable.ReplaceAllString(string(data), "\ue000$1\ue001$2\ue002")))
	var root, second yaml.Node
	if err = parser.Decode(&root); err == nil {
		if err = parser.Decode(&second); err == nil && second.Content[0].Tag != "!!null" {
			return nil, fmt.Errorf("%s:%d: the file has a second document; remove its ---", file, second.Line)
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, syntaxError(file, string(data), err)
	}
	d := &decoder{Source: &Source{File: file, lines: map[string]int{}, Unset: map[string]error{}}, optional: optional}
	if len(root.Content) > 0 {
		d.decode("", root.Content[0], reflect.ValueOf(into).Elem())
	}
	return d.Source, joinErrors(d.errs)
}

var (
	variable = regexp.MustCompile(`\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*(?::-[^{}\n"']*)?)\}`)
	hidden   = regexp.MustCompile("\ue000(\\$?)\ue001([^\ue002]*)\ue002")
	yamlLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
)

func syntaxError(file, text string, err error) error {
	if m := yamlLine.FindStringSubmatch(err.Error()); m != nil && m[1] != "" {
		file += ":" + m[1]
	}
	remedy := "indent with spaces, and put quotes around a value that has { } [ ] # or a colon in it"
	if before, _, ok := strings.Cut(text, "\u00a0"); ok {
		remedy = fmt.Sprintf("line %d has a no-break space: type an ordinary one", 1+strings.Count(before, "\n"))
	} else if strings.HasPrefix(text, "```") {
		remedy = "remove the ``` lines around the policy"
	}
	return fmt.Errorf("%s: %s; %s", file, yamlLine.ReplaceAllString(err.Error(), ""), remedy)
}

type decoder struct {
	*Source
	optional           func(path string) bool
	errs               []error
	nodes, depth, size int
	overgrown          bool
}

func (d *decoder) fail(n *yaml.Node, path, format string, args ...any) {
	if d.overgrown {
		return
	}
	where := strings.TrimPrefix(path+": ", ": ")
	d.errs = append(d.errs, fmt.Errorf("%s:%d: %s%s", d.File, n.Line, where, fmt.Sprintf(format, args...)))
}

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

// enter follows an alias, and keeps aliases from making the file endless.
func (d *decoder) enter(path string, n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if d.grow(path, n, 1, len(path)); d.overgrown {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	}
	return n
}

// grow counts what the file expands to. Past a limit, that is the only error, and no more is decoded.
func (d *decoder) grow(path string, n *yaml.Node, nodes, size int) {
	d.nodes, d.size = d.nodes+nodes, d.size+size
	if !d.overgrown && (d.nodes > maxNodes || d.depth > maxDepth || d.size > maxText) {
		d.errs = nil
		d.fail(n, path, "the file expands to more than %d values, %d levels or %d MiB; repeat less with * and <<",
			maxNodes, maxDepth, maxText>>20)
		d.overgrown = true
	}
}

// joinErrors joins the first errors about a file, each cut short where it quotes a long value.
func joinErrors(errs []error) error {
	errs = slices.Clone(errs[:min(len(errs), maxErrors)])
	for i, err := range errs {
		if text := err.Error(); len(text) > 2*maxMessage {
			errs[i] = errors.New(strings.ToValidUTF8(text[:maxMessage]+"…"+text[len(text)-maxMessage:], ""))
		}
	}
	return errors.Join(errs...)
}

func (d *decoder) decode(path string, n *yaml.Node, v reflect.Value) {
	if _, known := d.lines[path]; !known {
		d.lines[path] = n.Line
	}
	d.depth++
	defer func() { d.depth-- }()
	if n = d.enter(path, n); n.Tag == "!!null" {
		return
	}
	switch v.Kind() {
	case reflect.String:
		if n.Kind != yaml.ScalarNode {
			d.fail(n, path, "write one value here, in quotes if it starts with { or [")
		}
		v.SetString(d.text(path, n))
	case reflect.Bool:
		text := strings.ToLower(d.text(path, n))
		if v.SetBool(text == "true" || text == "yes"); !v.Bool() && text != "false" && text != "no" {
			d.fail(n, path, "write true or false")
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.decode(path, n, v.Elem())
	case reflect.Slice:
		d.slice(path, n, v)
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		d.pairs(path, n, func(key string, _, value *yaml.Node) {
			item := reflect.New(v.Type().Elem()).Elem()
			d.decode(join(path, key), value, item)
			v.SetMapIndex(reflect.ValueOf(key), item)
		})
	case reflect.Struct:
		d.structure(path, n, v)
	default:
		d.free(path, n, v)
	}
}

func (d *decoder) slice(path string, n *yaml.Node, v reflect.Value) {
	add := func() reflect.Value {
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		return v.Index(v.Len() - 1)
	}
	v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	if t := v.Type().Elem(); t.Kind() == reflect.Struct && t.Field(0).Tag == "" {
		d.pairs(path, n, func(key string, _, value *yaml.Node) {
			item := add()
			item.Field(0).SetString(key)
			d.decode(join(path, strconv.Itoa(v.Len()-1)), value, item.Field(1))
		})
		return
	}
	items := n.Content
	if n.Kind != yaml.SequenceNode {
		items = []*yaml.Node{n}
	}
	for i := 0; i < len(items) && !d.overgrown; i++ {
		d.decode(join(path, strconv.Itoa(i)), items[i], add())
	}
}

func (d *decoder) structure(path string, n *yaml.Node, v reflect.Value) {
	if name := v.FieldByName("Name"); name.IsValid() && n.Kind == yaml.ScalarNode {
		name.SetString(d.text(path, n))
		return
	}
	keys := make([]string, v.NumField())
	for i := range keys {
		keys[i] = v.Type().Field(i).Tag.Get("yaml")
	}
	d.pairs(path, n, func(key string, at, value *yaml.Node) {
		if i := slices.Index(keys, key); i >= 0 && key != "" {
			d.decode(join(path, key), value, v.Field(i))
		} else {
			named := slices.DeleteFunc(slices.Clone(keys), func(k string) bool { return k == "" })
			d.fail(at, path, "unknown key %q; %s", key, Nearest(key, named))
		}
	})
}

// Nearest names the known word that typo is nearest to, or else all of them.
func Nearest(typo string, known []string) string {
	best, distance := "", 3
	for _, word := range known {
		d := levenshtein.ComputeDistance(strings.ToLower(typo[:min(len(typo), 100)]), strings.ToLower(word))
		if d < distance {
			best, distance = word, d
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(known) == 0:
		return "there are none"
	}
	return "there are " + strings.Join(known, ", ")
}

// pairs visits a mapping's own pairs, then those that "<<" merges in.
func (d *decoder) pairs(path string, n *yaml.Node, visit func(key string, at, value *yaml.Node)) {
	seen := map[string]bool{}
	for queue := []*yaml.Node{n}; len(queue) > 0 && !d.overgrown; queue = queue[1:] {
		mapping := d.enter(path, queue[0])
		if mapping.Kind != yaml.MappingNode {
			d.fail(mapping, path, "write key: value pairs here")
			return
		}
		for pair := range slices.Chunk(mapping.Content, 2) {
			at, value := pair[0], pair[1]
			if mapping != n || at.Tag == "!!merge" {
				d.grow(path, at, 1, 0)
			}
			d.grow(path, at, 0, len(path)) // each key is remembered with its path
			switch key := d.text(path, at); {
			case d.overgrown:
				return
			case at.Kind != yaml.ScalarNode:
				d.fail(at, path, "put quotes around a key that starts with { or [")
			case at.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
				d.grow(path, at, len(value.Content), 0)
				queue = append(queue, value.Content...)
			case at.Tag == "!!merge":
				queue = append(queue, value)
			case !seen[key]:
				seen[key], d.lines[join(path, key)] = true, at.Line
				visit(key, at, value)
			case mapping == n:
				d.fail(at, path, "%q is given twice", key)
			}
		}
	}
}

// free decodes a value of any shape into the types of JSON.
func (d *decoder) free(path string, n *yaml.Node, v reflect.Value) {
	var value any
	switch {
	case n.Kind == yaml.MappingNode:
		var object map[string]any
		d.decode(path, n, reflect.ValueOf(&object).Elem())
		value = object
		if len(n.Content) == 2 && n.Content[1].Tag == "!!null" && n.Content[1].Value == "" &&
			n.Style == yaml.FlowStyle {
			value = "{" + n.Content[0].Value + "}" // a template without its quotes
		}
	case n.Kind == yaml.SequenceNode:
		var items []any
		d.decode(path, n, reflect.ValueOf(&items).Elem())
		value = items
	case n.Tag == "!!bool":
		value = strings.EqualFold(n.Value, "true")
	case (n.Tag == "!!int" || n.Tag == "!!float") && json.Valid([]byte(n.Value)):
		value = json.Number(n.Value)
	default:
		value = d.text(path, n)
	}
	v.Set(reflect.ValueOf(value))
}

// text returns a scalar with its variables expanded.
func (d *decoder) text(path string, n *yaml.Node) string {
	if d.grow(path, n, 0, len(n.Value)); d.overgrown {
		return ""
	}
	return hidden.ReplaceAllStringFunc(n.Value, func(match string) string {
		m := hidden.FindStringSubmatch(match)
		if m[1] != "" {
			return "${" + m[2] + "}"
		}
		name, fallback, hasFallback := strings.Cut(m[2], ":-")
		if value := os.Getenv(name); value != "" {
			return value
		}
		if !hasFallback {
			d.fail(n, path, "the variable %s is not set; export it, or write ${%[1]s:-a default}", name)
			if last := len(d.errs) - 1; d.optional(path) {
				d.Unset[path], d.errs = d.errs[last], d.errs[:last]
			}
		}
		return fallback
	})
}
