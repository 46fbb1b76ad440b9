package engine

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
)

// refusals names the tables that can be neither put back nor safely kept, each with a remedy.
func (l *link) refusals(ctx context.Context, all []*schema.Table, keep []string) (errs []error) {
	for _, t := range all {
		kept := t.In(keep)
		for _, obstacle := range t.Obstacles {
			if kept || t.Refusal != "" {
				break
			} else if n, err := l.number(ctx, obstacle.Query); err == nil && n > 0 { // an error shows no obstacle
				errs = append(errs, fmt.Errorf("table %s cannot be captured: %s", t.Name, obstacle.Refusal))
			}
		}
		if !kept && t.Refusal == "" {
			continue
		}
		halves := schema.Join(otherHalves(t, all, keep), " and ", func(t *schema.Table) string { return t.Name })
		switch {
		case !kept && halves == "":
			errs = append(errs,
				fmt.Errorf("table %s cannot be captured: %s; or add it to database.keep", t.Name, t.Refusal))
		case halves != "" && t.Refusal != "":
			errs = append(errs, fmt.Errorf("table %s cannot be captured: %s. Its rows come and go with those of %s, "+
				"so database.keep must name all of them or none", t.Name, t.Refusal, halves))
		case halves != "":
			errs = append(errs, fmt.Errorf("table %s is kept, and its rows come and go with those of %s, which an "+
				"undo would part from them; have database.keep name all of them or none", t.Name, halves))
		}
	}
	return errs
}

// writtenTable matches a statement that writes, up to the bare name of its table.
var writtenTable = regexp.MustCompile(`(?i)\b(?:INTO|UPDATE(?:\s+OR\s+\w+)?|DELETE\s+FROM)\s+(?:ONLY\s+)?` +
	"(?:[^\\s.(]+\\.)?[\"`\\[]?([\\pL\\pN_$]+)")

// otherHalves returns the watched tables that hold a part of t's rows, as a profile is part of a user: those whose key
// refers to t, and those that the triggers of a table that cannot be captured write to.
func otherHalves(t *schema.Table, all []*schema.Table, keep []string) (halves []*schema.Table) {
	written := map[string]bool{}
	if t.Refusal != "" {
		for _, match := range writtenTable.FindAllStringSubmatch(t.TriggerCode, -1) {
			written[strings.ToLower(match[1])] = true
		}
	}
	for _, other := range all {
		extends := slices.ContainsFunc(other.Foreign, func(key schema.ForeignKey) bool {
			return key.Parent == t && slices.Equal(slices.Sorted(slices.Values(key.Columns)), other.Primary())
		})
		bare := strings.ToLower(other.Root[strings.LastIndex(other.Root, ".")+1:])
		if (extends || written[bare]) && other.Refusal == "" && !other.In(keep) {
			halves = append(halves, other)
		}
	}
	return halves
}
