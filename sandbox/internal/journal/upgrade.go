package journal

import (
	"slices"
	"strconv"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/internal/undo/gorecord"
)

// upgrade rewrites an entry of version 1, and reports whether it was a write of that version.
// Such a write has no snapshot but a Go record's. A rollback works it out from the old values.
func upgrade(entry jsondoc.Object, writes map[int]*undo.Write) bool {
	n, _ := strconv.Atoi(jsondoc.Text(entry["n"]))
	if result, ok := entry["result"].(jsondoc.Object); ok && writes[n] != nil {
		upgradeResult(entry, result, writes[n])
	}
	write, ok := entry["write"].(jsondoc.Object)
	if _, current := write["steps"]; !ok || current {
		return false
	}
	var steps []any
	rules, _ := write["rules"].([]any)
	for _, undoer := range slices.Backward(rules) {
		steps = append(steps, jsondoc.Object{"kind": string(undo.ByRule), "undoer": undoer})
	}
	records, _ := write["custom"].([]any)
	for _, undoer := range records {
		fields, _ := undoer.(jsondoc.Object)
		steps = append(steps, jsondoc.Object{"kind": string(undo.InGo), "undoer": undoer, "before": fields["before"]})
	}
	for key, kind := range map[string]undo.Kind{"form": undo.Form, "doc": undo.Document, "create": undo.Create} {
		if write[key] != nil {
			steps = append(steps, jsondoc.Object{"kind": string(kind), "undoer": write[key]})
		}
	}
	write["steps"] = steps
	return true
}

// upgradeResult makes sightings of the effects that a result of version 1 lists.
func upgradeResult(entry, result jsondoc.Object, w *undo.Write) {
	if result["effects"] == nil && result["custom"] == nil {
		return
	}
	records, _ := result["custom"].(jsondoc.Object)
	shown := make([]any, len(w.Steps))
	for i, step := range w.Steps {
		var changes any
		if record, ok := step.Undoer.(*gorecord.Undoer); ok {
			changes = records[record.Record]
		} else if step.Kind() == undo.Document {
			changes = result["effects"]
		}
		if changes != nil {
			shown[i] = jsondoc.Object{"in": string(undo.InAnswer), "changes": changes}
		}
	}
	entry["shown"] = shown
}
