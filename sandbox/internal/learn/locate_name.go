package learn

import (
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
)

// Likeness says how well a column's name fits an argument's: 0 for not at all, and otherwise the lower the better.
func Likeness(column, argument string) int {
	have, want := significant(column), significant(argument)
	if n := len(have); n > 1 && slices.Contains([]string{"raw", "value"}, have[n-1]) {
		have = have[:n-1]
	}
	leaf := significant(guess.Leaf(strings.TrimSuffix(strings.TrimSuffix(column, ".raw"), ".value")))
	switch {
	case len(have) == 0 || len(want) == 0:
		return 0
	case slices.Equal(have, want):
		return 1
	case slices.Equal(leaf, want), endsWith(have, want) && len(want) > 1:
		return 1 + strings.Count(column, ".")*2
	case !strings.Contains(column, ".") && (endsWith(have, want) || endsWith(want, have)):
		return 8
	}
	return 0
}

func significant(name string) []string {
	words := guess.Split(name)
	if len(words) > 1 && slices.Contains([]string{"is", "new"}, words[0]) {
		words = words[1:]
	}
	for i, word := range words {
		words[i] = strings.TrimSuffix(word, "s")
	}
	return words
}

func endsWith(words, end []string) bool {
	return len(words) >= len(end) && slices.Equal(words[len(words)-len(end):], end)
}

// SharesWord reports whether two names have a word in common that says what they are about.
func SharesWord(a, b string) bool {
	others := significant(b)
	return slices.ContainsFunc(significant(a), func(word string) bool {
		return len(word) > 2 && slices.Contains(others, word) &&
			!guess.Transports.In(word)
	})
}

// Shows reports whether a column holds what an argument has, given that a checkbox holds a truth by being checked.
func (c Column) Shows(sent []string) bool {
	if c.Kind == Switch && len(sent) <= 1 && len(c.Values) <= 1 {
		checked := len(c.Values) == 1 && (c.Probe.CSS != "" || c.Values[0] == "true")
		return checked == (len(sent) == 1 && !slices.Contains([]string{"false", "0", "off", "no", ""}, sent[0]))
	}
	return slices.EqualFunc(c.Values, sent, func(a, b string) bool {
		return guess.SameText(strings.TrimSpace(a), strings.TrimSpace(b)) || guess.SameNumber(a, b)
	})
}
