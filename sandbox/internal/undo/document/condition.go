package document

import (
	"net/http"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// Condition says how a write was made to depend on the version that its page had read.
type Condition struct {
	// IfMatch says that it depended on the ETag or, failing that, on the value of the key Tag.
	IfMatch bool   `json:"if_match,omitempty"`
	Tag     string `json:"tag,omitempty"`
	Quoted  bool   `json:"quoted,omitempty"`
	// Strong and Bare say that the page takes the W/ and the quotes off an ETag.
	Strong bool `json:"strong,omitempty"`
	Bare   bool `json:"bare,omitempty"`
	// IfUnmodified says that it depended on Last-Modified.
	IfUnmodified bool `json:"if_unmodified,omitempty"`
}

func conditionOf(header http.Header, read *undo.Answer, state any) Condition {
	tag := header.Get("If-Match")
	c := Condition{IfMatch: tag != "", IfUnmodified: header.Get("If-Unmodified-Since") != ""}
	if !c.IfMatch || tag == "*" {
		return c
	}
	c.Quoted = strings.HasSuffix(tag, `"`)
	c.Strong = !strings.HasPrefix(tag, "W/")
	c.Bare = !c.Quoted && strings.HasSuffix(read.Header.Get("Etag"), `"`)
	resource, _ := state.(jsondoc.Object)
	for _, key := range jsondoc.Keys(resource) {
		if guess.IsLock(key) && bare(jsondoc.Text(resource[key])) == bare(tag) {
			c.Tag = key
		}
	}
	return c
}

func bare(tag string) string { return strings.Trim(strings.TrimPrefix(tag, "W/"), `"`) }

// apply makes an undo depend on the version that was just read, spelled as the page spelled it.
func (u *Undoer) apply(header http.Header, a undo.Attempt) {
	c, now := u.Condition, a.Now
	if !c.IfMatch && !c.IfUnmodified {
		u.precondition.Apply(header, now.Answer, a.Earlier)
	}
	resource, _ := now.State.(jsondoc.Object)
	switch etag, tag := now.Answer.Header.Get("Etag"), jsondoc.Text(resource[c.Tag]); {
	case c.Tag != "" && c.Quoted && bare(etag) != bare(tag):
		header.Set("If-Match", `"`+bare(tag)+`"`)
	case c.Tag != "" && !c.Quoted:
		header.Set("If-Match", tag)
	case !c.IfMatch || etag == "":
	case c.Bare:
		header.Set("If-Match", bare(etag))
	case c.Strong:
		header.Set("If-Match", strings.TrimPrefix(etag, "W/"))
	default:
		header.Set("If-Match", etag)
	}
	if modified := now.Answer.Header.Get("Last-Modified"); c.IfUnmodified && modified != "" {
		header.Set("If-Unmodified-Since", modified)
	}
}
