package guard

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/record"
)

// Probe returns what a probe reads now, with the browser's login. vars has the values of its templates by their
// names, such as "id", "sent.name" and "page". It only reads, and nothing that the policy says writes.
func (s *Sandbox) Probe(ctx context.Context, b Browser, p sandbox.Probe, vars map[string]string) ([]string, error) {
	if err := record.Probe(p).Check(); err != nil {
		return nil, err
	}
	if p.From == "" {
		p.From = "{page}"
	}
	values := record.Vars{}
	for name, value := range vars {
		values[name] = value
	}
	// A query and a regular expression have braces of their own.
	own := slices.DeleteFunc(record.Names(p.Query+p.Regex), func(name string) bool {
		return !strings.Contains(name, ".")
	})
	for _, name := range slices.Concat(record.Names(p.From+" "+p.CSS+" "+p.JSON), own) {
		if values[name] == nil {
			return nil, fmt.Errorf("{%s} has no value; give it one, as in %[1]s=VALUE", name)
		}
	}
	filled, err := values.Probe(record.Probe(p))
	if err != nil {
		return nil, err
	}
	if filled.Query != "" && !payload.IsQuery(filled.Query) {
		return nil, fmt.Errorf("%.60q is not a GraphQL query that only reads", filled.Query)
	}
	found, status, err := s.reader(b).Probe(ctx, filled)
	if err == nil && status/100 != 2 {
		err = fmt.Errorf("%s answered %d", filled.From, status)
	}
	return found.Values, err
}
