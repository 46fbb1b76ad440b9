package judge

import (
	"math/big"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

// A clock that was set this shortly before the write may be too coarse to have moved with it.
const coarsestTick = 2 * time.Minute

// isStamp reports whether the server moves a value on at every write, whatever is sent.
// Moving twice is not enough: a status that goes from open to closed to reopened is data.
func (h *history) isStamp(d jsondoc.Change, t trail) bool {
	if d.Element() {
		return h.isStampedList(d)
	}
	// A time that moved on with the write, and again with someone else's, needs no undo to prove it.
	shown, _ := h.Shown.Over(d)
	movedAgain := IsTime(t.before.Value) && IsTime(shown.New) && AsTime(t.last.Value).After(AsTime(shown.New))
	if movedAgain && !h.Sent.Touches(d) && !h.leaps(AsTime(shown.New), AsTime(t.last.Value)) {
		return true
	}
	first := slices.IndexFunc(t.undos, move.moved)
	if first < 0 || !t.last.Present {
		return false
	}
	was, written, undone := t.before.Value, t.undos[first].from.Value, t.undos[first].to.Value
	switch {
	case IsTime(written) && IsTime(undone):
		recent := IsTime(was) && AsTime(undone).Sub(AsTime(was)) < coarsestTick && !t.putBack
		ticked := AsTime(undone).After(AsTime(written)) && !h.leaps(AsTime(written), AsTime(undone))
		return ticked && (recent || h.Partial || !jsondoc.Equal(was, written))
	case jsondoc.Equal(was, written):
		return h.Partial && MovesOn(written, undone)
	case t.putBack:
		// The server may add to a value what it is sent. Only counting by one shows that it took no notice.
		return countsOn(was, written) && countsOn(written, undone)
	}
	return isSeries(was, written, undone) || neverRepeats(t) && !runsDown(was, written, undone)
}

// MovesOn reports whether one value could follow another as a stamp does: a later time,
// another number, a longer list, or another code.
func MovesOn(from, to any) bool {
	old, _ := from.([]any)
	if list, ok := to.([]any); ok {
		extra := len(list) - len(old)
		return extra > 0 && (jsondoc.Equal(list[:len(old)], old) || jsondoc.Equal(list[extra:], old))
	}
	if IsTime(to) {
		return jsondoc.Empty(from) || IsTime(from) && AsTime(to).After(AsTime(from))
	}
	text := jsondoc.Text(to)
	hasDigit := strings.ContainsFunc(text, unicode.IsDigit)
	return jsondoc.IsScalar(to) && hasDigit && !strings.ContainsFunc(text, unicode.IsSpace)
}

// neverRepeats reports whether each of several undos gave a value that had not been seen.
func neverRepeats(t trail) bool {
	seen := []jsondoc.Value{t.before, t.found}
	for _, m := range t.undos {
		if slices.ContainsFunc(seen, m.to.Equal) {
			return false
		}
		seen = append(seen, m.to)
	}
	return len(t.undos) > 1
}

func countsOn(from, to any) bool {
	x, y := asNumber(from), asNumber(to)
	return x != nil && y != nil && y.Sub(y, x).Cmp(big.NewRat(1, 1)) == 0
}

// isStampedList recognises a log that gains an entry at every write, and lines that get new ids at every write.
func (h *history) isStampedList(d jsondoc.Change) bool {
	list := jsondoc.Change{Path: d.Path.Parent()}
	stamped, known := h.lists[list.Place()]
	if known {
		return stamped
	}
	t, key := h.trail(list), d.Path[len(d.Path)-1].Key
	if i := slices.IndexFunc(t.undos, move.moved); i >= 0 && !h.Shared {
		was, written, undone := t.before.Value, t.undos[i].from.Value, t.undos[i].to.Value
		movesOn := MovesOn(was, written) && MovesOn(written, undone) && MovesOn(was, t.last.Value)
		stamped = !h.Sent.Touches(list) && movesOn ||
			renumbered(was, written, key) && renumbered(written, undone, key) && sameButIDs(was, t.last.Value, key)
	}
	h.lists[list.Place()] = stamped
	return stamped
}

// renumbered reports whether two lists have items, and no id in common.
func renumbered(a, b any, key string) bool {
	old, _ := a.([]any)
	next, _ := b.([]any)
	ids := map[string]bool{}
	for _, item := range old {
		ids[jsondoc.ID(item, key)] = true
	}
	keptID := func(item any) bool { return ids[jsondoc.ID(item, key)] }
	return len(old) > 0 && len(next) > 0 && !slices.ContainsFunc(next, keptID)
}

func sameButIDs(a, b any, key string) bool {
	old, _ := a.([]any)
	next, _ := b.([]any)
	return slices.EqualFunc(old, next, func(x, y any) bool {
		return jsondoc.Equal(jsondoc.Without(x, key), jsondoc.Without(y, key))
	})
}

func asNumber(v any) *big.Rat {
	n, _ := jsondoc.Number(jsondoc.Text(v))
	return n
}

var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700", time.DateTime, "2006-01-02 15:04:05Z07:00",
	"2006-01-02 15:04:05Z07", "2006-01-02 15:04:05 -0700", "2006-01-02 15:04:05 MST", "2006-01-02 15:04:05 -0700 MST",
	time.RFC1123, time.RFC1123Z, time.TimeOnly,
}

// IsTime reports whether a value is a moment, to the second or finer: written out, or as a Unix time.
func IsTime(v any) bool { return !AsTime(v).IsZero() }

// AsTime returns the moment that a value stands for, or the zero time.
func AsTime(v any) time.Time {
	if !jsondoc.IsScalar(v) {
		return time.Time{}
	}
	if n := asNumber(v); n != nil {
		// Seconds, milliseconds, microseconds or nanoseconds, between 2001 and 2128.
		for seconds, _ := n.Float64(); seconds >= 1e9 && seconds < 5e18; seconds /= 1000 {
			if seconds < 5e9 {
				return time.Unix(0, int64(seconds*1e9))
			}
		}
		return time.Time{}
	}
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, jsondoc.Text(v)); err == nil {
			return t
		}
	}
	return time.Time{}
}

// InWholeSeconds reports whether a value is a moment that stays the same for a second.
func InWholeSeconds(v any) bool { return IsTime(v) && AsTime(v).Nanosecond() == 0 }
