package sandbox

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// Shorter values are masked under their own name only: elsewhere they could be anything.
const shortestSecret = 6

// secrets keeps secret values out of evidence and messages: by the name of
// their field, and wherever else a value that was seen in such a field turns up.
type secrets struct {
	listed []string

	mu     sync.Mutex
	values []string
}

func (s *Sandbox) newSecrets() *secrets {
	k := &secrets{listed: s.policy.Secrets}
	for _, account := range s.policy.Accounts {
		k.remember(account.Password)
		k.remember(account.TOTP)
	}
	return k
}

func (k *secrets) isSecret(name string) bool {
	name = name[strings.LastIndex(name, "=")+1:] // the key of an array element says nothing about its fields
	return field.IsSecret(name) || slices.ContainsFunc(k.listed, func(listed string) bool {
		return field.Is(listed, name) || strings.EqualFold(listed, field.Leaf(name)) || slices.Contains(strings.Split(name, "."), listed)
	})
}

func (k *secrets) remember(value string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, spelling := range []string{value, url.QueryEscape(value), url.PathEscape(value), strings.Trim(string(jsondoc.Encode(value)), `"`)} {
		if len(value) >= shortestSecret && value != field.Masked && !slices.Contains(k.values, spelling) {
			k.values = append(k.values, spelling)
		}
	}
}

func (k *secrets) learn(fields []payload.Field) {
	named := map[string]bool{} // pairs such as a JSON Patch's {"path": "/password", "value": ...}
	for _, f := range fields {
		for _, key := range []string{"path", "name", "key", "field"} {
			if pair, ok := strings.CutSuffix(f.Name, key); ok && len(f.Value) < 100 && k.isSecret(f.Value) {
				named[pair+"value"] = true
			}
		}
	}
	for _, f := range fields {
		if len(f.Value) >= shortestSecret && (named[f.Name] || k.isSecret(f.Name)) {
			k.remember(f.Value)
		}
	}
}

var (
	parameters = regexp.MustCompile(`[?#][^\s"#]+`)
	userinfo   = regexp.MustCompile(`(://[^\s/:@]*:)[^\s/@]+@`)
)

// isSecretParameter adds the names under which URLs carry keys, signatures and login codes.
func (k *secrets) isSecretParameter(name string) bool {
	return k.isSecret(name) || name == "key" || name == "code" || field.HasWord(name, "sig signature")
}

// text masks the secret parameters of any URL in text, and every known secret value.
func (k *secrets) text(text string) string {
	text = parameters.ReplaceAllStringFunc(text, func(query string) string {
		return query[:1] + undo.MaskURL("?"+query[1:], k.isSecretParameter)[1:]
	})
	text = field.JWT.ReplaceAllLiteralString(userinfo.ReplaceAllString(text, "${1}"+field.Masked+"@"), field.Masked)
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, value := range k.values {
		text = strings.ReplaceAll(text, value, field.Masked)
	}
	return text
}

func (k *secrets) value(name, value string) string {
	if k.isSecret(name) {
		k.remember(value)
	}
	if field.Leaf(name) == "query" {
		value = undo.MaskText(value, k.isSecret)
	}
	return k.text(undo.MaskValue(name, value, k.isSecret))
}

// Evidence shows this much of a write. Leftovers are never cut.
const (
	maxShownChanges = 500
	maxShownValue   = 4000
)

func (k *secrets) changes(changes []undo.Change) []Change {
	var shown []Change
	cut := func(text string) string {
		if len(text) > maxShownValue {
			return strings.ToValidUTF8(text[:maxShownValue], "") + "…"
		}
		return text
	}
	for _, c := range changes[:min(len(changes), maxShownChanges)] {
		shown = append(shown, Change{Field: c.Field, Old: cut(k.value(c.Field, c.Old)), New: cut(k.value(c.Field, c.New))})
	}
	return shown
}

// scrub masks, in all of the evidence's free text, the secrets that are known by now.
func (k *secrets) scrub(e *Evidence) {
	all := func(texts ...*string) {
		for _, text := range texts {
			*text = k.text(*text)
		}
	}
	for _, texts := range [][]string{e.Reads, e.Notes, e.Incidents} {
		for i := range texts {
			all(&texts[i])
		}
	}
	for i := range e.Writes {
		all(&e.Writes[i].URL)
		for j := range e.Writes[i].Changes {
			all(&e.Writes[i].Changes[j].Old, &e.Writes[i].Changes[j].New)
		}
	}
	for i := range e.Refusals {
		all(&e.Refusals[i].Request, &e.Refusals[i].Page, &e.Refusals[i].Rule, &e.Refusals[i].Remedy)
	}
	for i := range e.Stops {
		all(&e.Stops[i].Detail)
	}
	for i := range e.Recovery.Leftovers {
		l := &e.Recovery.Leftovers[i]
		all(&l.Object, &l.Old, &l.Now, &l.Reason)
	}
	for i := range e.Suggestions {
		all(&e.Suggestions[i].Name, &e.Suggestions[i].YAML, &e.Suggestions[i].Why)
	}
}
