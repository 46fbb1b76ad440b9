package record

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/PuerkitoBio/goquery"
	"github.com/andybalholm/cascadia"
	"github.com/tidwall/gjson"
	"golang.org/x/net/html"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

// Probe is the policy's probe, as a journal keeps it.
type Probe struct {
	From   string `json:"from,omitempty"`
	CSS    string `json:"css,omitempty"`
	Attr   string `json:"attr,omitempty"`
	Regex  string `json:"regex,omitempty"`
	JSON   string `json:"json,omitempty"`
	Query  string `json:"query,omitempty"`
	Header string `json:"header,omitempty"`
}

// Target returns the probe's URL, and whether it is read by a POST that has no body.
func (p Probe) Target() (from string, posts bool) { return strings.CutPrefix(p.From, "POST ") }

// Check reports what is wrong with the probe.
func (p Probe) Check() error {
	switch {
	case p.CSS == "" && p.JSON == "" && p.Regex == "":
		return errors.New("a probe needs css, json or regex")
	case p.CSS != "" && p.JSON != "":
		return errors.New("a probe takes css or json, not both")
	case p.Attr != "" && p.CSS == "":
		return errors.New("attr needs css")
	case p.Query != "" && p.JSON == "":
		return errors.New("query needs json")
	}
	if _, err := regexp.Compile(p.Regex); err != nil {
		return fmt.Errorf("regex: %w", err)
	}
	if p.CSS != "" {
		if _, err := cascadia.Compile(placeholder.ReplaceAllString(p.CSS, "x")); err != nil {
			return fmt.Errorf("css %q is not a selector: %w", p.CSS, err)
		}
	}
	return nil
}

// Reading is what a probe found.
type Reading struct {
	Values []string `json:"values"`
	// Typed is the JSON value itself, when the probe found one.
	Typed any `json:"typed,omitempty"`
	// Found says that the probe matched, if only an empty list.
	Found bool `json:"found"`
}

// ErrNotJSON means that a JSON probe was given something else.
var ErrNotJSON = errors.New("the answer is not JSON")

// Pick runs the probe on a document.
func (p Probe) Pick(body []byte) (r Reading, err error) {
	switch {
	case p.JSON != "":
		r, err = p.pickJSON(body)
	case p.CSS != "":
		r, err = p.pickCSS(body)
	default:
		r.Values = []string{string(body)}
	}
	if err != nil {
		return r, err
	}
	return p.narrow(r)
}

// narrow runs the probe's regex on what it has found.
func (p Probe) narrow(r Reading) (Reading, error) {
	if p.Regex == "" {
		return r, nil
	}
	expr, err := regexp.Compile(p.Regex)
	if err != nil {
		return r, err
	}
	var narrowed Reading
	for _, value := range r.Values {
		for _, m := range expr.FindAllStringSubmatch(value, -1) {
			narrowed.Values, narrowed.Found = append(narrowed.Values, m[min(1, len(m)-1)]), true
			if p.CSS != "" || p.JSON != "" {
				break
			}
		}
	}
	return narrowed, nil
}

func (p Probe) pickJSON(body []byte) (Reading, error) {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	if !gjson.ValidBytes(body) {
		return Reading{}, ErrNotJSON
	}
	found := gjson.GetBytes(body, strings.TrimPrefix(p.JSON, "$."))
	if !found.Exists() {
		return Reading{}, nil
	}
	typed, err := jsondoc.Parse([]byte(found.Raw))
	r := Reading{Typed: typed, Found: true}
	if list, ok := typed.([]any); ok {
		for _, item := range list {
			r.Values = append(r.Values, jsondoc.Text(item))
		}
	} else {
		r.Values = []string{jsondoc.Text(typed)}
	}
	return r, err
}

func (p Probe) pickCSS(body []byte) (Reading, error) {
	selector, err := cascadia.Compile(p.CSS)
	if err != nil {
		return Reading{}, fmt.Errorf("css %q is not a selector: %w", p.CSS, err)
	}
	doc, err := goquery.NewDocumentFromReader(bytes.NewReader(body))
	if err != nil {
		return Reading{}, err
	}
	var r Reading
	for _, match := range doc.FindMatcher(selector).Nodes {
		r.Values, r.Found = append(r.Values, p.valuesOf(match).Values...), true
	}
	return r, nil
}

func (p Probe) valuesOf(match *html.Node) (r Reading) {
	switch element := goquery.NewDocumentFromNode(match).Selection; {
	case p.Attr != "":
		if value, ok := element.Attr(p.Attr); ok || p.Attr == "value" {
			r.Values = append(r.Values, value)
		}
	case element.Is("input[type=checkbox], input[type=radio]"):
		r.Values = append(r.Values, element.AttrOr("value", "on")) // as a browser sends it
	case element.Is("input"):
		r.Values = append(r.Values, element.AttrOr("value", ""))
	case element.Is("textarea"):
		r.Values = append(r.Values, element.Text())
	case element.Is("select"):
		for _, option := range element.Find("option[selected]").EachIter() {
			r.Values = append(r.Values, option.AttrOr("value", option.Text()))
		}
	default:
		r.Values = append(r.Values, strings.TrimSpace(element.Text()))
	}
	return r
}
