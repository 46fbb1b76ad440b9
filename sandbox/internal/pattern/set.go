package pattern

import (
	"slices"
	"strings"
)

// Set is a list of patterns, indexed so that a request is held against few of them.
type Set struct {
	All []*Pattern
	// bySegment has each pattern under its rarest literal segment, or under "".
	bySegment map[string][]int
}

// NewSet indexes patterns.
func NewSet(patterns []*Pattern) Set {
	s := Set{All: patterns, bySegment: map[string][]int{}}
	for i, p := range patterns {
		key := ""
		for _, segment := range p.segments {
			word := strings.ToLower(segment.literal)
			if word != "" && (key == "" || len(s.bySegment[word]) <= len(s.bySegment[key])) {
				key = word
			}
		}
		s.bySegment[key] = append(s.bySegment[key], i)
	}
	return s
}

// Near returns, in order, the patterns that could match or cover the target.
func (s Set) Near(t *Target) []*Pattern {
	found := slices.Clone(s.bySegment[""])
	for _, segments := range t.broad {
		for _, segment := range segments {
			found = append(found, s.bySegment[strings.ToLower(segment)]...)
		}
	}
	slices.Sort(found)
	var near []*Pattern
	for _, i := range slices.Compact(found) {
		near = append(near, s.All[i])
	}
	return near
}
