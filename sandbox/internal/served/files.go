package served

import (
	"bytes"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"encoding/csv"
	"encoding/hex"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/rows"
)

// upload is a file that a write sent. Its bytes are nil where the browser withheld them.
type upload struct {
	name  string
	bytes []byte
}

var dataURL = regexp.MustCompile(`^data:[\w.+/-]+;base64,`)

func uploadsOf(r *gate.Request, req *payload.Request) (uploads []upload) {
	if req.Body.Encoding == payload.Opaque && guess.IsFileType(r.Header.Get("Content-Type")) {
		return []upload{{"its body", r.Body}}
	}
	for _, f := range req.Fields() {
		if prefix := dataURL.FindString(f.Value); prefix != "" {
			data, _ := base64.StdEncoding.DecodeString(f.Value[len(prefix):])
			uploads = append(uploads, upload{f.Name, data})
		}
	}
	_, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	for reader := multipart.NewReader(bytes.NewReader(r.Body), params["boundary"]); ; {
		part, err := reader.NextRawPart()
		if err != nil {
			return uploads
		}
		if data, _ := io.ReadAll(part); part.FileName() != "" && (len(data) > 0 || r.Partial) {
			uploads = append(uploads, upload{part.FileName(), data})
		}
	}
}

// unlistedFiles reports the signs of files that nothing has put back, where the policy says nothing about files.
func (c *Check) unlistedFiles(ctx context.Context, undone []rows.Row) (left []evidence.Leftover) {
	if c.Rules.Policy.Files != nil {
		return nil
	}
	add := func(object, format string, name string) {
		left = append(left, evidence.Leftover{Record: "files", Object: object, Reason: fmt.Sprintf(format, name) +
			"; list the application's folders under `files` in the policy, or write `files: []` if Loaner can reach none"})
	}
	for _, w := range c.writes {
		for _, u := range w.uploads {
			if w.Status < http.StatusBadRequest && !u.isIn(undone) {
				add(w.request.String(), "it uploaded %q, whose bytes are in no row, so the file may have stayed", u.name)
			}
		}
	}
	for _, row := range undone {
		for _, name := range lostNames(row) {
			if len(left) < maxShown && !hasBytes(undone, oldOf) && !c.serves(ctx, name) {
				add(string(row.Change)+" "+evidence.ShowRow(c.Masker, row, "").Name(),
					"the row is back, and the file %q that it names may be gone", name)
			}
		}
	}
	return left
}

func oldOf(c rows.Cell) *string { return c.Old }

func newOf(c rows.Cell) *string { return c.New }

// hasBytes reports whether one side of some cell is binary, and long enough to be a file and no key or hash.
func hasBytes(undone []rows.Row, side func(rows.Cell) *string) bool {
	return slices.ContainsFunc(undone, func(row rows.Row) bool {
		return slices.ContainsFunc(row.Cells, func(c rows.Cell) bool {
			text := textOf(side(c))
			return len(text) > 2+2*sha512.Size && (strings.HasPrefix(text, "0x") || strings.HasPrefix(text, `\x`))
		})
	})
}

// isIn reports whether the rows hold the upload: whole, or as a table that was imported.
func (u upload) isIn(undone []rows.Row) bool {
	if len(u.bytes) == 0 {
		return hasBytes(undone, newOf)
	}
	whole := []string{string(u.bytes), hex.EncodeToString(u.bytes), base64.StdEncoding.EncodeToString(u.bytes)}
	cells, named := map[string]bool{}, false
	for _, row := range undone {
		for _, c := range row.Cells {
			text := textOf(c.New)
			cells[text], named = true, named || strings.Contains(text, path.Ext(u.name)) && guess.IsFileName(text)
			if strings.Contains(text, whole[0]) || strings.Contains(strings.ToLower(text), whole[1]) ||
				strings.Contains(text, whole[2]) {
				return true
			}
		}
	}
	table, err := csv.NewReader(bytes.NewReader(u.bytes)).ReadAll()
	return err == nil && !named && len(table) > 1 && !slices.ContainsFunc(table[1:], func(fields []string) bool {
		return !slices.ContainsFunc(fields, func(field string) bool { return field != "" && cells[field] })
	})
}

// lostNames returns the names of files that a write took out of a row.
func lostNames(row rows.Row) (names []string) {
	for _, c := range row.Cells {
		values := []string{textOf(c.Old)}
		if doc, err := jsondoc.Parse([]byte(values[0])); err == nil {
			values = strings.Split(valuesIn(doc), "\n")
		}
		for _, value := range values {
			if guess.NamesFile(c.Column, value) && !strings.Contains(value, "://") && !strings.Contains(textOf(c.New), value) {
				names = append(names, value)
			}
		}
	}
	return names
}

// serves reports whether the application still serves a file, at a URL that the test loaded.
func (c *Check) serves(ctx context.Context, name string) bool {
	c.mu.Lock()
	assets := slices.Clone(c.assets)
	c.mu.Unlock()
	i := slices.IndexFunc(assets, func(u *url.URL) bool { return path.Base(u.Path) == path.Base(name) })
	if i < 0 {
		return false
	}
	a, err := c.read(ctx, &source{url: assets[i], header: http.Header{"Cache-Control": {"no-cache"}}})
	return err == nil && a.OK() && !a.IsPage() && len(a.Body) > 0
}
