//go:build unix

package main

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var checkout = os.DirFS("../../..")

func readInCheckout(t *testing.T, name string) string {
	text, err := fs.ReadFile(checkout, name)
	require.NoError(t, err)
	return string(text)
}

func TestTroubleshootingQuotesRealErrors(t *testing.T) {
	var source strings.Builder
	require.NoError(t, fs.WalkDir(checkout, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		} else if strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			source.WriteString(readInCheckout(t, name))
		}
		return err
	}))
	headings := regexp.MustCompile("(?m)^\\| `(.*?)` \\|").FindAllStringSubmatch(readInCheckout(t, "docs/troubleshooting.md"), -1)
	require.NotEmpty(t, headings)
	for _, heading := range headings {
		assert.True(t, strings.Contains(source.String(), heading[1]), "no error says %q", heading[1])
	}
}

func TestTheManualIsShort(t *testing.T) {
	pages, err := fs.Glob(checkout, "docs/*.md")
	require.NoError(t, err)
	words := 0
	for _, page := range append(pages, "README.md") {
		words += len(strings.Fields(readInCheckout(t, page)))
	}
	assert.LessOrEqual(t, words, 15_000)
}

func TestTheDocsLinksLeadSomewhere(t *testing.T) {
	pages, err := fs.Glob(checkout, "docs/*.md")
	require.NoError(t, err)
	link, heading := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)$`)
	anchorOf := func(title string) string {
		return strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(title), ""), " ", "-")
	}
	for _, page := range append(pages, "README.md") {
		for _, match := range link.FindAllStringSubmatch(readInCheckout(t, page), -1) {
			target := page
			if match[1] != "" {
				target = path.Join(path.Dir(page), match[1])
			}
			if _, err := fs.Stat(checkout, target); !assert.NoError(t, err, page) || match[2] == "" {
				continue
			}
			var anchors []string
			for _, title := range heading.FindAllStringSubmatch(readInCheckout(t, target), -1) {
				anchors = append(anchors, anchorOf(title[1]))
			}
			assert.Contains(t, anchors, match[2], "%s links to %s", page, target)
		}
	}
}
