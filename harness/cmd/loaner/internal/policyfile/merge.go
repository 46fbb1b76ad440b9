// Package policyfile adds suggestions to the text of a loaner.yaml. It only inserts, so comments,
// blank lines, line endings and ${VARIABLES} stay as their author wrote them.
package policyfile

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const byteOrderMark = "\ufeff"

// Merge adds the entries of addition, a YAML document with one top-level key, to policy. An entry
// that is already there is skipped, and a record whose name is taken gets a number after it.
// A record without a match, or with a list of them, widens the one of its name.
func Merge(policy, addition string) (string, error) {
	text, hasMark := strings.CutPrefix(policy, byteOrderMark)
	text = strings.ReplaceAll(text, "\r\n", "\n")
	added, err := parse(addition)
	if err != nil || len(added.Content) != 2 {
		return "", fmt.Errorf("the suggestion is not one policy key: %q", addition)
	}
	key, entries := added.Content[0].Value, added.Content[1]
	size := 1
	if entries.Kind == yaml.MappingNode {
		size = 2
	}
	for content := range slices.Chunk(entries.Content, size) {
		if size == 2 && content[1].Kind == yaml.MappingNode && widens(text, content[0].Value, content[1]) {
			text, err = widen(text, []string{key, content[0].Value}, content[1])
		} else {
			text, err = mergeEntry(text, key, &yaml.Node{Kind: entries.Kind, Content: content})
		}
		if err != nil {
			return "", fmt.Errorf("cannot add to %q (%w): paste the lines in by hand", key, err)
		}
	}
	if strings.Contains(policy, "\r\n") {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if hasMark {
		text = byteOrderMark + text
	}
	return text, nil
}

func widens(policy, name string, record *yaml.Node) bool {
	var declared struct{ Records map[string]any }
	_ = yaml.Unmarshal([]byte(policy), &declared) // mergeEntry reports a policy that does not parse
	at := keyIndex(record, "match")
	return at < 0 || record.Content[at+1].Kind == yaml.SequenceNode && declared.Records[name] != nil
}

func parse(text string) (*yaml.Node, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return nil, err
	}
	if len(document.Content) == 0 {
		return &yaml.Node{Kind: yaml.MappingNode}, nil
	}
	if root := document.Content[0]; root.Kind == yaml.MappingNode && root.Style&yaml.FlowStyle == 0 {
		return document.Content[0], nil
	}
	return nil, errors.New("the file is not a list of keys, one to a line")
}

// mergeEntry inserts a collection of one entry under key.
func mergeEntry(text, key string, entry *yaml.Node) (string, error) {
	root, err := parse(text)
	if err != nil {
		return "", err
	}
	at := keyIndex(root, key)
	if at < 0 {
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		return mergeEntry(text+key+":\n", key, entry)
	}
	existing := root.Content[at+1]
	if existing.Tag == "!!null" {
		existing.Kind = entry.Kind
	}
	if existing.Kind != entry.Kind {
		return "", errors.New("its value is not a plain list or mapping")
	}
	if holds(existing, entry) {
		return text, nil
	}
	if name := entry.Content[0].Value; entry.Kind == yaml.MappingNode {
		for n := 2; keyIndex(existing, entry.Content[0].Value) >= 0; n++ {
			entry.Content[0].Value = fmt.Sprintf("%s-%d", name, n)
		}
	}

	lines := strings.Split(text, "\n")
	end := len(lines)
	if at+2 < len(root.Content) {
		end = root.Content[at+2].Line - 1
	}
	if lines, err = insert(lines, end, root.Content[at], existing, entry); err != nil {
		return "", err
	}
	text = strings.Join(lines, "\n")

	// The text must now mean what it meant, plus the entry.
	existing.Tag, existing.Value, existing.Content = "", "", append(existing.Content, entry.Content...)
	if after, err := parse(text); err != nil || !sameMeaning(root, after) {
		return "", errors.New("its layout is unusual")
	}
	return text, nil
}

// insert puts an entry at the end of a collection whose text stops before lines[end].
func insert(lines []string, end int, key, existing, entry *yaml.Node) ([]string, error) {
	flow := existing.Style&yaml.FlowStyle != 0
	if flow && len(existing.Content) > 0 {
		return insertInFlow(lines, existing, entry)
	}
	indent := key.Column + 1
	if len(existing.Content) > 0 {
		line := lines[existing.Content[0].Line-1]
		indent = len(line) - len(strings.TrimLeft(line, " "))
		if existing.Kind == yaml.SequenceNode {
			indent = existing.Column - 1
		}
	} else if flow || existing.Value != "" {
		head, tail := splitAt(lines[existing.Line-1], existing.Column)
		for _, empty := range []string{"[]", "{}", existing.Value} {
			tail = strings.TrimPrefix(tail, empty)
		}
		lines[existing.Line-1] = strings.TrimRight(head, " ") + tail
	}
	// Blank lines and unindented comments belong to the key that follows.
	for end > key.Line && (strings.TrimSpace(lines[end-1]) == "" || strings.HasPrefix(lines[end-1], "#")) {
		end--
	}
	text, err := render(entry)
	var added []string
	for line := range strings.SplitSeq(text, "\n") {
		added = append(added, strings.Repeat(" ", indent)+line)
	}
	return slices.Insert(lines, end, added...), err
}

// insertInFlow tries each closing bracket after the last entry, since one may be inside a string.
func insertInFlow(lines []string, existing, entry *yaml.Node) ([]string, error) {
	dropComments(entry)
	entry.Style = yaml.FlowStyle
	text, err := render(entry)
	if err != nil {
		return nil, err
	}
	added, closer := text[1:len(text)-1], text[len(text)-1]
	head, tail := splitAt(lines[existing.Line-1], existing.Column)
	rest := strings.Join(append([]string{tail}, lines[existing.Line:]...), "\n")
	for i := range len(rest) {
		var whole yaml.Node
		if rest[i] != closer || yaml.Unmarshal([]byte(rest[:i+1]), &whole) != nil {
			continue
		}
		body := strings.TrimRight(rest[:i], " \n")
		for _, joint := range []string{", ", " ", "\n  , ", "\n  "} { // after a value, a comma or a comment
			merged := body + joint + added + rest[len(body):i+1]
			if yaml.Unmarshal([]byte(merged), &whole) == nil &&
				len(whole.Content[0].Content) == len(existing.Content)+len(entry.Content) {
				return append(lines[:existing.Line-1], head+merged+rest[i+1:]), nil
			}
		}
	}
	return nil, errors.New("its layout is unusual")
}

func splitAt(line string, column int) (head, tail string) {
	runes := []rune(line)
	return string(runes[:column-1]), string(runes[column-1:])
}

func render(node *yaml.Node) (string, error) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(node), encoder.Close())
	return strings.TrimSuffix(text.String(), "\n"), err
}

func dropComments(node *yaml.Node) {
	node.HeadComment, node.LineComment, node.FootComment = "", "", ""
	for _, child := range node.Content {
		dropComments(child)
	}
}

func keyIndex(mapping *yaml.Node, key string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// holds reports whether a collection has the entry's value, under any name.
func holds(collection, entry *yaml.Node) bool {
	return slices.ContainsFunc(collection.Content, func(node *yaml.Node) bool {
		return sameMeaning(node, entry.Content[len(entry.Content)-1])
	})
}

func sameMeaning(a, b *yaml.Node) bool {
	var x, y any
	return a.Decode(&x) == nil && b.Decode(&y) == nil && reflect.DeepEqual(x, y)
}
