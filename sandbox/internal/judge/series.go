package judge

import (
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

// A value that the server works out from the edited one moves with the write and with the undo too: a total,
// a slug, a deadline. These functions tell a stamp from it by the series of its values.

const (
	// A sequence that many objects share moves by less than this part of itself during a test.
	sequenceShare = 20
	// Codes are at least shortestCode long. From longCode on, two of one length are no accident.
	shortestCode, longCode = 4, 16
	// A server's clock may run ahead of the test's by this much.
	clockSlack = time.Hour
)

// isSeries reports whether three values follow each other as those of a counter, a hash or a log do.
func isSeries(was, written, undone any) bool {
	if !MovesOn(written, undone) || !MovesOn(was, written) {
		return false
	}
	if y, z, ok := counters(written, undone); ok {
		x, again, comparable := counters(was, written)
		return rises(x, y, z, comparable && again.Cmp(y) == 0)
	}
	if !jsondoc.IsScalar(undone) {
		return true
	}
	a, b, c := jsondoc.Text(was), jsondoc.Text(written), jsondoc.Text(undone)
	asLong := func(text string) bool { return len(text) >= len(c)-1 && len(text) <= len(c)+1 }
	isCode := template(b) != template(c) && len(c) >= shortestCode
	return isCode && asLong(b) && (a == "" || asLong(a) || len(c) >= longCode)
}

// rises reports whether y and z count upwards. x comes before them, if known.
func rises(x, y, z *big.Rat, known bool) bool {
	step := new(big.Rat).Sub(z, y)
	if step.Sign() <= 0 || known && x.Cmp(y) >= 0 {
		return false
	}
	steady := known && new(big.Rat).Sub(y, x).Cmp(step) == 0
	slight := y.IsInt() && new(big.Rat).Mul(step, big.NewRat(sequenceShare, 1)).Cmp(y) < 0
	return step.Cmp(big.NewRat(1, 1)) == 0 || steady || slight
}

// runsDown reports whether a number falls by the same amount at each write, as a stock or a quota does.
func runsDown(was, written, undone any) bool {
	x, y, z := asNumber(was), asNumber(written), asNumber(undone)
	return x != nil && y != nil && z != nil && y.Cmp(z) > 0 && x.Sub(x, y).Cmp(z.Sub(y, z)) == 0
}

var digits = regexp.MustCompile(`\d+`)

func template(text string) string { return digits.ReplaceAllString(text, "0") }

// counters returns two numbers, or the one number in which two texts differ, as "v9" and "v10" do.
func counters(a, b any) (x, y *big.Rat, ok bool) {
	if x, y = asNumber(a), asNumber(b); x != nil && y != nil {
		return x, y, true
	}
	from, to := jsondoc.Text(a), jsondoc.Text(b)
	if !jsondoc.IsScalar(a) || !jsondoc.IsScalar(b) || template(from) != template(to) {
		return nil, nil, false
	}
	old, next := digits.FindAllString(from, -1), digits.FindAllString(to, -1)
	for i := range old {
		if old[i] != next[i] {
			x, _ = new(big.Rat).SetString(old[i] + ".0") // a leading zero is no base
			y, _ = new(big.Rat).SetString(next[i] + ".0")
			return x, y, slices.Equal(old[i+1:], next[i+1:])
		}
	}
	return nil, nil, false
}

// leaps reports whether a time jumped into the future, further than a clock has run since the write.
func (h *history) leaps(from, to time.Time) bool {
	return !h.Now.IsZero() && to.After(h.Now.Add(clockSlack)) && to.Sub(from) > h.Now.Sub(h.Written)+clockSlack
}

// mayBeStamp reports whether one more save could show that a value which has moved twice moves at every write.
func (t trail) mayBeStamp() bool {
	if len(t.undos) != 1 || t.putBack {
		return false
	}
	was, written, undone := t.before.Value, t.undos[0].from.Value, t.undos[0].to.Value
	return t.undos[0].moved() && !jsondoc.Equal(was, written) && MovesOn(written, undone) && !IsTime(undone) &&
		!runsDown(was, written, undone)
}

// keepsChanging reports whether a code became a new one twice with no write between, as one salted with a clock does.
func (t trail) keepsChanging() bool {
	moves := slices.DeleteFunc(slices.Clone(t.quiet), func(m move) bool { return !m.moved() })
	return len(moves) > 1 && !slices.ContainsFunc(moves, func(m move) bool {
		return !AreCodes(m.from.Value, m.to.Value) || m.to.Equal(t.before) || m.to.Equal(t.found) || IsTime(m.to.Value)
	})
}

// AreCodes reports whether two values could be tokens of one kind: long words of about one length.
func AreCodes(a, b any) bool {
	x, _ := a.(string)
	y, _ := b.(string)
	return min(len(x), len(y)) >= 2*shortestCode && max(len(x), len(y))-min(len(x), len(y)) <= 2 &&
		!strings.ContainsFunc(x+y, unicode.IsSpace)
}
