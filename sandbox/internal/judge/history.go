package judge

import (
	"slices"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

// history is a case whose states can be looked into by path.
type history struct {
	Case
	before *jsondoc.Doc
	reads  []*jsondoc.Doc
	lists  map[string]bool // whether the server stamps each array that has been looked at
}

func newHistory(c Case) *history {
	h := &history{Case: c, before: &jsondoc.Doc{Root: c.Before}, lists: map[string]bool{}}
	for _, r := range c.Reads {
		h.reads = append(h.reads, &jsondoc.Doc{Root: r.State})
	}
	return h
}

// move is a value in two reads, one after the other.
type move struct{ from, to jsondoc.Value }

func (m move) moved() bool { return !m.from.Equal(m.to) }

// trail is what one place held over time.
type trail struct {
	before, found, last jsondoc.Value
	// undos are the pairs of reads with an undo between them, and quiet those with no write between.
	undos, quiet []move
	putBack      bool
}

// disturbed reports whether an undo moved the value, and it is no longer as it was found.
func (t trail) disturbed() bool {
	return slices.ContainsFunc(t.undos, move.moved) && !t.last.Equal(t.found)
}

func (h *history) trail(d jsondoc.Change) trail {
	t := trail{before: h.before.At(d), found: h.reads[0].At(d)}
	t.last = t.found
	for i, read := range h.Reads[1:] {
		m := move{t.last, h.reads[i+1].At(d)}
		if t.last = m.to; read.AfterUndo {
			t.undos, t.putBack = append(t.undos, m), t.putBack || read.PutBack.Touches(d)
		} else {
			t.quiet = append(t.quiet, m)
		}
	}
	return t
}
