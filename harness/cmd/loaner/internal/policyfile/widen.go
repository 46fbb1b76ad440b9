package policyfile

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// widen adds to the mapping or the list at path what addition has, and it lacks.
func widen(text string, path []string, addition *yaml.Node) (_ string, err error) {
	size := 1
	if addition.Kind == yaml.MappingNode {
		size = 2
	}
	for content := range slices.Chunk(addition.Content, size) {
		if text, err = widenBy(text, path, &yaml.Node{Kind: addition.Kind, Content: content}); err != nil {
			return "", err
		}
	}
	return text, nil
}

func widenBy(text string, path []string, entry *yaml.Node) (string, error) {
	root, err := parse(text)
	if err != nil {
		return "", err
	}
	lines := strings.Split(text, "\n")
	key, existing, end := root, root, len(lines)
	for _, name := range path {
		at := keyIndex(existing, name)
		if existing.Kind != yaml.MappingNode || at < 0 {
			return "", errors.New("it does not spell out " + strings.Join(path, "."))
		}
		if at+2 < len(existing.Content) {
			end = existing.Content[at+2].Line - 1
		}
		if key, existing = existing.Content[at], existing.Content[at+1]; isShared(root, existing) {
			return "", errors.New(strings.Join(path, ".") + " shares its value with another, which would be widened too")
		}
	}
	first := entry.Content[0]
	switch {
	case entry.Kind == yaml.MappingNode && keyIndex(existing, first.Value) >= 0:
		if path[len(path)-1] == "watch" {
			return text, nil // a probe is one whole
		}
		return widen(text, append(slices.Clip(path), first.Value), entry.Content[1])
	case entry.Kind == yaml.SequenceNode && sameMeaning(existing, first):
		return text, nil
	case entry.Kind == yaml.SequenceNode && existing.Kind == yaml.ScalarNode:
		// One value stands for a list of one.
		head, tail := splitAt(lines[existing.Line-1], existing.Column)
		written, err := render(&yaml.Node{Kind: yaml.ScalarNode, Value: existing.Value, Style: existing.Style})
		rest, found := strings.CutPrefix(tail, written)
		if err != nil || !found || written == "" {
			return "", errors.New("its layout is unusual")
		}
		if existing.Style == 0 && strings.ContainsAny(written, "{}[],") {
			written = strconv.Quote(written) // a list gives those a meaning
		}
		lines[existing.Line-1] = head + "[" + written + "]" + rest
		return widenBy(strings.Join(lines, "\n"), path, entry)
	case existing.Kind != entry.Kind:
		return "", errors.New("its value is not a plain list or mapping")
	case entry.Kind == yaml.MappingNode && inherits(existing, first.Value):
		return "", errors.New(strings.Join(path, ".") + " shares its " + first.Value + " with another")
	case entry.Kind == yaml.SequenceNode && holds(existing, entry):
		return text, nil
	}
	if lines, err = insert(lines, end, key, existing, entry); err != nil {
		return "", err
	}
	text = strings.Join(lines, "\n")
	existing.Content = append(existing.Content, entry.Content...)
	if after, err := parse(text); err != nil || !sameMeaning(root, after) {
		return "", errors.New("its layout is unusual")
	}
	return text, nil
}

// isShared reports whether a node is an alias, or the document has one for it.
func isShared(within, node *yaml.Node) bool {
	return node.Kind == yaml.AliasNode || within.Alias == node ||
		slices.ContainsFunc(within.Content, func(child *yaml.Node) bool { return isShared(child, node) })
}

// inherits reports whether a mapping gets a key that it does not spell out from a merge.
func inherits(mapping *yaml.Node, key string) bool {
	var merged map[string]any
	return mapping.Decode(&merged) == nil && merged[key] != nil
}
