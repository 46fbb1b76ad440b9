package learn

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// idLead is the parameter's name, or the segment, that comes before an id in a URL.
	idLead    = regexp.MustCompile(`(?:[\w-]+=|[\w-]*/)$`)
	tokenLead = regexp.MustCompile(`[?&]([\w-]+)=$`)
)

// InLinks returns the columns that read just this value from a parameter of a link, or of a form's action.
// A link that has one of the ids in its own URL is picked by that.
func InLinks(columns []Column, value string, ids IDs) (found []Column) {
	for _, c := range columns {
		if c.Probe.Attr != "href" && c.Probe.Attr != "action" {
			continue
		}
		i := slices.IndexFunc(c.Values, func(link string) bool { return Mentions(link, value) })
		if i < 0 {
			continue
		}
		link := c.Values[i]
		before, _, _ := CutAt(link, value)
		name := tokenLead.FindStringSubmatch(before)
		if name == nil {
			continue
		}
		c.Probe.Regex, c.Values = `\b`+name[1]+`=([^&#]+)`, []string{value}
		found = append(found, c)
		for _, id := range ids {
			if mark, ok := linkMark(c.Probe.Attr, link, id); ok && c.Object == "" {
				picked := c
				picked.Probe.CSS, picked.Object, picked.Cost = c.Probe.CSS+mark, mark, c.Cost+3
				found = append(found, picked)
			}
		}
	}
	return found
}

// linkMark returns what a selector adds to pick a link by the id in its URL.
func linkMark(attr, link string, id ID) (mark string, ok bool) {
	before, after, found := CutAt(link, id.Value)
	lead := idLead.FindString(before)
	switch {
	case !found || lead == "":
		return "", false
	case after == "":
		return "[" + attr + "$='" + lead + id.Template() + "']", true
	}
	return "[" + attr + "*='" + lead + id.Template() + after[:1] + "']", strings.ContainsAny(after[:1], "/?&")
}
