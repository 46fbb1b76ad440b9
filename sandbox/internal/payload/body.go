// Package payload reads and writes request bodies: forms, JSON and GraphQL.
package payload

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

// The limits on a body that is to be understood.
const (
	MaxBytes  = 32 << 20
	maxFields = 100_000
	maxDepth  = 200
)

// Encoding is how a body is written.
type Encoding string

// The encodings.
const (
	None      Encoding = ""
	Form      Encoding = "form"
	Multipart Encoding = "multipart"
	JSON      Encoding = "json"
	Text      Encoding = "text"   // any other text; Doc is the string
	Opaque    Encoding = "opaque" // bytes that are not text, or were withheld
)

// Field is a name and a value. A file's value is its name.
type Field struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	File  bool   `json:"file,omitempty"`
}

// Body is a parsed body.
type Body struct {
	Encoding Encoding `json:"encoding,omitempty"`
	// Type is the Content-Type of a JSON or Text body.
	Type   string  `json:"type,omitempty"`
	Fields []Field `json:"fields,omitempty"`
	Doc    any     `json:"doc,omitempty"`
	// Order has the keys of a JSON body as they came, each after its parent's.
	Order []string `json:"order,omitempty"`
	// Charset is what a form's fields are sent in, if not in UTF-8.
	Charset string `json:"charset,omitempty"`
}

// IsForm reports whether the body is in one of the two encodings of HTML forms.
func (b Body) IsForm() bool { return b.Encoding == Form || b.Encoding == Multipart }

// ParseBody parses a body. partial says that bytes are missing from it.
func ParseBody(contentType string, data []byte, partial bool) (Body, error) {
	kind, params, _ := mime.ParseMediaType(contentType)
	trimmed := bytes.TrimLeft(data, " \t\r\n\ufeff")
	switch {
	case kind == "multipart/form-data" && len(data) > 0:
		return parseMultipart(data, params["boundary"])
	case partial:
		return Body{Encoding: Opaque}, nil
	case len(data) > MaxBytes:
		return Body{}, fmt.Errorf("the body has %d bytes, over the limit of %d MiB", len(data), MaxBytes>>20)
	case len(data) == 0 && kind != "application/x-www-form-urlencoded" && !strings.HasPrefix(kind, "text/"):
		return Body{}, nil
	}
	// Scripts send JSON under any type, and servers read it under any type.
	declared := strings.HasSuffix(kind, "json") && !strings.HasSuffix(kind, "ndjson")
	if declared || len(trimmed) > 0 && (trimmed[0] == '{' || trimmed[0] == '[') {
		doc, err := parseJSON(data)
		if err == nil {
			return Body{Encoding: JSON, Type: contentType, Doc: doc, Order: keyOrder(trimmed)}, nil
		} else if declared {
			return Body{}, fmt.Errorf("the JSON body is malformed: %w", err)
		}
	}
	switch {
	case kind == "application/x-www-form-urlencoded":
		fields, err := ParseQuery(string(data))
		return Body{Encoding: Form, Fields: fields}, err
	case utf8.Valid(data):
		return Body{Encoding: Text, Type: contentType, Doc: string(data)}, nil
	}
	return Body{Encoding: Opaque}, nil
}

func parseJSON(data []byte) (any, error) {
	doc, err := jsondoc.Parse(data)
	if err != nil {
		return nil, err
	}
	// Servers disagree on which of two equal keys counts, so neither can be judged.
	members, depth, quoted := 0, 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == ':':
			members++
		case c == '{' || c == '[':
			if depth++; depth > maxDepth {
				return nil, fmt.Errorf("it is nested deeper than the limit of %d", maxDepth)
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	if members != countKeys(doc) {
		return nil, errors.New("an object has the same key twice")
	}
	return doc, nil
}

func countKeys(v any) (n int) {
	switch v := v.(type) {
	case jsondoc.Object:
		for _, value := range v {
			n += 1 + countKeys(value)
		}
	case []any:
		for _, value := range v {
			n += countKeys(value)
		}
	}
	return n
}

var errTooManyFields = fmt.Errorf("the request has more than the limit of %d fields", maxFields)

// ParseQuery parses URL-encoded fields, in order. Like a server, it takes a bad escape literally.
func ParseQuery(query string) ([]Field, error) {
	if strings.Count(query, "&") >= maxFields {
		return nil, errTooManyFields
	}
	unescape := func(text string) string {
		if plain, err := url.QueryUnescape(text); err == nil {
			return plain
		}
		return text
	}
	var fields []Field
	for pair := range strings.SplitSeq(query, "&") {
		if pair != "" {
			name, value, _ := strings.Cut(pair, "=")
			fields = append(fields, Field{Name: unescape(name), Value: unescape(value)})
		}
	}
	return fields, nil
}

// parseMultipart skips the files' bytes, so they count against no limit.
func parseMultipart(data []byte, boundary string) (Body, error) {
	body, room := Body{Encoding: Multipart}, int64(MaxBytes)
	reader := multipart.NewReader(bytes.NewReader(data), boundary)
	for len(body.Fields) < maxFields {
		part, err := reader.NextRawPart()
		if err == io.EOF { // a wrapped EOF is a body that was cut short
			return body, nil
		} else if err != nil {
			return Body{}, errors.New("the multipart body is malformed or cut short")
		}
		_, params, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		f := Field{Name: params["name"]}
		if f.Value, f.File = params["filename"]; !f.File {
			value, err := io.ReadAll(io.LimitReader(part, room+1))
			if room -= int64(len(value)); err != nil || room < 0 {
				return Body{}, fmt.Errorf(
					"the multipart body is cut short, or its fields are over the limit of %d MiB", MaxBytes>>20)
			}
			f.Value = string(value)
		}
		body.Fields = append(body.Fields, f)
	}
	return Body{}, errTooManyFields
}

// Encode returns the body's bytes and Content-Type. A file field is sent with no file chosen.
func (b Body) Encode() (data []byte, contentType string) {
	if encoding, _ := charset.Lookup(b.Charset); encoding != nil {
		b.Fields = recode(b.Fields, encoding.NewEncoder())
	}
	switch b.Encoding {
	case Form:
		return []byte(EncodeQuery(b.Fields)), "application/x-www-form-urlencoded"
	case Multipart:
		var out bytes.Buffer // writing to it cannot fail
		writer := multipart.NewWriter(&out)
		for _, f := range b.Fields {
			if f.File {
				_, _ = writer.CreateFormFile(f.Name, "")
			} else {
				_ = writer.WriteField(f.Name, f.Value)
			}
		}
		_ = writer.Close()
		return out.Bytes(), writer.FormDataContentType()
	case JSON:
		return encodeInOrder(b.Doc, b.Order), b.Type
	case Text:
		return []byte(jsondoc.Text(b.Doc)), b.Type
	}
	return nil, ""
}

// EncodeQuery URL-encodes fields, in order.
func EncodeQuery(fields []Field) string {
	pairs := make([]string, len(fields))
	for i, f := range fields {
		pairs[i] = url.QueryEscape(f.Name) + "=" + url.QueryEscape(f.Value)
	}
	return strings.Join(pairs, "&")
}

// Flat returns the body's fields. Nested JSON gets dotted names.
func (b Body) Flat() []Field {
	if b.Encoding != JSON {
		return b.Fields
	}
	var fields []Field
	jsondoc.Leaves("", b.Doc, func(name string, value any) {
		fields = append(fields, Field{Name: name, Value: jsondoc.Text(value)})
	})
	return fields
}

// Group returns the values of fields by name.
func Group(fields []Field) url.Values {
	values := make(url.Values, len(fields))
	for _, f := range fields {
		values[f.Name] = append(values[f.Name], f.Value)
	}
	return values
}

// Holds reports whether any value in the body contains text.
func (b Body) Holds(text string) bool {
	whole, _ := b.Doc.(string)
	holdsText := func(f Field) bool { return strings.Contains(f.Value, text) }
	return strings.Contains(whole, text) || slices.ContainsFunc(b.Flat(), holdsText)
}
