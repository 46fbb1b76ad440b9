package guess

import (
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

// StoredJSON reports whether served is what a server could have made of sent: its
// scalars normalised, its lists of scalars sorted, and keys of the server's own added.
func StoredJSON(sent, served any) bool {
	if sent == Masked || jsondoc.Empty(sent) && jsondoc.Empty(served) {
		return true
	}
	switch sent := sent.(type) {
	case jsondoc.Object:
		served, ok := served.(jsondoc.Object)
		shared := 0
		for key, value := range sent {
			if other, has := served[key]; has && StoredJSON(value, other) {
				shared++
			} else if has && !IsLock(key) {
				return false
			}
		}
		return ok && shared > 0
	case []any:
		served, ok := served.([]any)
		return ok && (slices.EqualFunc(sent, served, StoredJSON) ||
			slices.EqualFunc(sortedSet(sent), sortedSet(served), Stored))
	}
	if id := jsondoc.ID(served, "id"); id != "" {
		return id == jsondoc.Text(sent) // a reference, served as the object that it refers to
	}
	return jsondoc.IsScalar(served) && Stored(jsondoc.Text(sent), jsondoc.Text(served))
}

func sortedSet(list []any) []string {
	texts := make([]string, len(list))
	for i, item := range list {
		texts[i] = strings.ToLower(strings.TrimSpace(jsondoc.Text(item)))
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}
