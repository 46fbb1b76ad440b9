package policy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/andybalholm/cascadia"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/record"
)

// Compile checks a policy and compiles it. It does no I/O.
func Compile(p *Policy) (*Rules, error) {
	if p == nil {
		return nil, errors.New("there is no policy; load one with LoadPolicy")
	}
	c := &compiler{source: p.source}
	a, err := pattern.NewApp(p.BaseURL)
	if err != nil {
		return nil, p.source.Errorf("base_url", "%w", err)
	}
	a.Origins = append(a.Origins, c.origins("origins", p.Origins)...)
	rules := &Rules{
		Policy: *p, Source: p.source, App: a, Assets: c.origins("assets", p.Assets),
		Pass:  pattern.NewSet(c.patterns("pass", p.Pass)),
		Drop:  pattern.NewSet(c.patterns("drop", p.Drop)),
		Risky: pattern.NewSet(c.patterns("risky", p.Risky)),
	}
	c.probe(a, "identity", p.Identity)
	c.accounts(p.Accounts)
	if p.Login.Page != "" {
		if a.Login, err = a.Resolve(p.Login.Page); err != nil {
			c.fail("login.page", "%w", err)
		}
	}
	for i, selector := range p.Controls {
		if _, err := cascadia.ParseGroupWithPseudoElements(selector); err != nil && !strings.Contains(selector, ":") {
			c.fail(fmt.Sprint("controls.", i), "%q is not a CSS selector: %w", selector, err)
		}
	}
	csrf := c.csrf(a, "csrf", p.CSRF)
	var records []*record.Record
	for _, name := range slices.Sorted(maps.Keys(p.Records)) {
		r := c.record(a, name, p.Records[name])
		r.CSRF = cmp.Or(r.CSRF, csrf)
		records = append(records, r)
	}
	rules.setRecords(records)
	rules.Database = c.database(a, p.Database)
	if p.AnyAccount && (p.Database == nil || !p.Database.Private) {
		c.fail("any_account", "it needs a database with `private: true`, which takes back whatever anyone writes")
	}
	rules.Folders, rules.Then = c.folders(rules.dir(), p.Files), c.then(a, p)
	if len(c.errs) > 0 {
		return nil, joinErrors(c.errs)
	}
	return rules, nil
}

type compiler struct {
	source *Source
	errs   []error
}

func (c *compiler) fail(path, format string, args ...any) {
	c.errs = append(c.errs, c.source.Errorf(path, format, args...))
}

func (c *compiler) origins(key string, texts []string) (origins []pattern.Origin) {
	for i, text := range texts {
		if origin, err := pattern.ParseOrigin(text); err != nil {
			c.fail(fmt.Sprint(key, ".", i), "%w", err)
		} else {
			origins = append(origins, origin)
		}
	}
	return origins
}

func (c *compiler) patterns(key string, texts []string) (patterns []*pattern.Pattern) {
	for i, text := range texts {
		if len(c.errs) >= maxErrors {
			break
		}
		if p, err := pattern.Parse(text); err != nil {
			c.fail(fmt.Sprint(key, ".", i), "%w", err)
		} else {
			patterns = append(patterns, p)
		}
	}
	return patterns
}

func (c *compiler) probe(a *pattern.App, path string, p Probe) record.Probe {
	if err := record.Probe(p).Check(); err != nil {
		c.fail(path, "%w", err)
	}
	if p.Header != "" && !strings.HasSuffix(path, "csrf") {
		c.fail(path+".header", "only a csrf probe has a header")
	}
	from, posts := record.Probe(p).Target()
	if posts && path != "identity" {
		c.fail(path+".from", "only the identity may be read by a POST")
	}
	if u, err := a.Resolve(from); len(record.Names(p.From)) == 0 && (err != nil || !a.Contains(u)) {
		c.fail(path+".from", "%q is not on base_url or one of origins", p.From)
	}
	return record.Probe(p)
}

func (c *compiler) csrf(a *pattern.App, path string, p *Probe) *record.Probe {
	if p == nil {
		return nil
	}
	return new(c.probe(a, path, *p))
}

func (c *compiler) accounts(accounts []Account) {
	if len(accounts) == 0 {
		c.fail("accounts", "list the test accounts, which are the only identities that a test may run as")
	}
	for i, account := range accounts {
		if strings.TrimSpace(account.Name) == "" {
			c.fail(fmt.Sprint("accounts.", i), "an account needs a name")
		} else if slices.ContainsFunc(accounts[:i], func(other Account) bool { return other.Name == account.Name }) {
			c.fail(fmt.Sprint("accounts.", i), "%s is listed twice", account.Name)
		}
	}
}

func (c *compiler) record(a *pattern.App, name string, r Record) *record.Record {
	path := "records." + name
	out := &record.Record{
		Name: name, Patterns: c.patterns(path+".match", r.Match),
		Only: r.Only, Fields: r.Fields, Values: r.Values, Ignore: r.Ignore, Owner: r.Owner,
		Watch: map[string]record.Probe{}, CSRF: c.csrf(a, path+".csrf", r.CSRF),
	}
	if len(r.Match) == 0 {
		c.fail(path, `a record needs a match, such as "POST /settings/profile"`)
	}
	if r.Owner != "" && r.Owner != "account" && r.Owner != "shared" {
		c.fail(path+".owner", "write account or shared")
	}
	// A limit whose items are all commented out must not turn into no limit.
	isEmpty := map[string]bool{"only": r.Only == nil, "fields": r.Fields == nil, "values": r.Values == nil}
	for key, empty := range isEmpty {
		if empty && c.source.Has(path+"."+key) {
			c.fail(path+"."+key, "it is empty; fill it in, or remove it to have no limit")
		}
	}
	for key, limits := range map[string]map[string][]string{"only": r.Only, "values": r.Values} {
		for name, allowed := range limits {
			if len(allowed) == 0 {
				c.fail(path+"."+key+"."+name, "list at least one value")
			}
		}
	}
	known := []string{"url", "page"}
	for _, p := range out.Patterns {
		known = append(known, p.Vars()...)
	}
	early, watches := slices.Clone(known), slices.Sorted(maps.Keys(r.Watch))
	known = append(known, "location")
	for _, watch := range watches {
		if known = append(known, "old."+watch, "new."+watch, "now."+watch); len(r.Watch) == 1 {
			known = append(known, "old", "new")
		}
	}
	if r.Undo != nil {
		out.Undo = c.undo(path+".undo", *r.Undo)
	}
	inUndo := out.Undo.Names()
	for _, watch := range watches {
		out.Watch[watch] = c.probe(a, path+".watch."+watch, r.Watch[watch])
		inReach := early
		if slices.Contains(inUndo, "now."+watch) { // it is read just before the undo
			inReach = known
		}
		if from := r.Watch[watch].From; !strings.Contains(from, "query=") {
			c.template(path+".watch."+watch+".from", record.Names(from), inReach)
		}
	}
	if r.Undo == nil {
		return out
	}
	c.template(path+".undo", record.Names(out.Undo.URL), known)
	dotless := func(name string) bool { return !strings.Contains(name, ".") }
	c.template(path+".undo.set", slices.DeleteFunc((&record.Rule{Set: out.Undo.Set}).Names(), dotless), known)
	return out
}

func (c *compiler) template(path string, names, known []string) {
	for _, name := range names {
		if len(c.errs) < maxErrors && !slices.Contains(known, name) && !strings.HasPrefix(name, "sent.") {
			c.fail(path, "{%s} is not known here; %s", name, Nearest(name, append(known, "sent.FIELD")))
		}
	}
}

func (c *compiler) undo(path string, u Undo) *record.Rule {
	rule := &record.Rule{URL: strings.TrimSpace(u.Submit), Set: jsondoc.Object{}, Click: u.Click}
	if data, err := json.Marshal(u.Set); err != nil || len(u.Set) > 0 && jsondoc.Unmarshal(data, &rule.Set) != nil {
		c.fail(path+".set", "the values must be those of JSON")
	}
	words := strings.Fields(u.Send)
	switch {
	case (rule.URL == "") == (len(words) == 0):
		c.fail(path, "an undo needs either submit or send")
	case u.Click != "" && rule.URL == "":
		c.fail(path+".click", "click goes with submit")
	case u.Click != "":
		if err := (record.Probe{CSS: u.Click}).Check(); err != nil {
			c.fail(path+".click", "%w", err)
		}
	case rule.URL != "":
	case len(words) < 2 ||
		!slices.Contains([]string{"GET", "POST", "PUT", "PATCH", "DELETE"}, strings.ToUpper(words[0])):
		c.fail(path+".send", `write a verb and a URL, such as "DELETE {location}"`)
	default:
		rule.Verb, rule.URL = strings.ToUpper(words[0]), words[1]
		for _, pair := range words[2:] {
			name, value, ok := strings.Cut(pair, "=")
			if rule.Set[name] = value; !ok {
				c.fail(path+".send", "after the URL, write field=value, not %s", pair)
			}
		}
	}
	return rule
}

// Only a managed browser logs in, so a laptop needs none of these values.
var loginSecret = regexp.MustCompile(`^(login\.(fill|then)\.|basic_auth\.|accounts\.\d+\.(password|totp)$)`)

// Load reads and checks a policy file. Errors give the file and the line.
func Load(path string) (*Policy, error) {
	p := new(Policy)
	var err error
	if p.source, err = decodeFile(path, p, loginSecret.MatchString); err != nil {
		return nil, err
	}
	if _, err := Compile(p); err != nil {
		return nil, err
	}
	return p, nil
}

// CompileCustom compiles a record that is defined in Go.
func CompileCustom(name string, match []string, code record.Custom) (*record.Record, error) {
	c, path := &compiler{}, "the Go record "+name
	if name == "" || len(match) == 0 || code.Snapshot == nil || code.Restore == nil {
		c.fail(path, "it needs a Name, a Match, a Snapshot and a Restore")
	}
	compiled := &record.Record{Name: name, Patterns: c.patterns(path, match), Custom: &code}
	return compiled, errors.Join(c.errs...)
}
