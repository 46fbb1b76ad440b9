package journal

import (
	"errors"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/secret"
	"github.com/loaner/loaner/sandbox/internal/store"
)

// Writer encodes the entries of one journal. It is not safe for concurrent use.
type Writer struct {
	// Key seals the secrets. Without one they are lost to a recovery.
	Key store.Key
	// Masker knows the policy's secret names, and is the Writer's alone.
	Masker *secret.Masker

	last map[string]base // by subject
}

// base is a write as the journal has it.
type base struct {
	n     int
	write any
}

// Append hands an entry's line to store.
func (w *Writer) Append(e Entry, store func(line []byte) error) error {
	plain, err := e.document()
	if err != nil {
		return err
	}
	dropCredentials(plain, e.Write)
	masked := mask(w.Masker, plain, e.Write)
	if hidden := between(masked, plain); hidden != nil && w.Key != nil {
		masked["sealed"] = w.Key.Seal(jsondoc.Encode(hidden))
	}
	if e.Write == nil || len(e.Write.Steps) == 0 {
		return store(jsondoc.Encode(masked))
	}
	subject, write := e.Write.Steps[len(e.Write.Steps)-1].Subject(e.Write), masked["write"]
	if last, ok := w.last[subject]; ok {
		masked["write"], masked["like"] = between(last.write, write), last.n
	}
	if err := store(jsondoc.Encode(masked)); err != nil {
		return err
	}
	if w.last == nil {
		w.last = map[string]base{}
	}
	w.last[subject] = base{e.Write.N, write}
	return nil
}

// reader decodes the lines of one journal, oldest first.
type reader struct {
	key    store.Key
	writes map[string]any // by number, as the journal has them
}

func (r *reader) read(line []byte) (entry jsondoc.Object, err error) {
	if err := jsondoc.Unmarshal(line, &entry); err != nil {
		return nil, err
	}
	if like := jsondoc.Text(entry["like"]); like != "" {
		if entry["write"], err = patched(r.writes[like], jsondoc.Encode(entry["write"])); err != nil {
			return nil, err
		}
	}
	if write, ok := entry["write"].(jsondoc.Object); ok {
		r.writes[jsondoc.Text(write["n"])] = write
	}
	hidden, opened := r.key.Open(jsondoc.Text(entry["sealed"]))
	if !opened {
		return entry, nil
	}
	whole, err := patched(entry, hidden)
	if entry, ok := whole.(jsondoc.Object); ok {
		return entry, err
	}
	return nil, errors.Join(err, errUnknown)
}
