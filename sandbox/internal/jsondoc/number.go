package jsondoc

import (
	"math/big"
	"regexp"
)

var decimal = regexp.MustCompile(`^[-+]?(?:\d{1,400}\.?\d{0,400}|\.\d{1,400})(?:[eE][-+]?\d{1,3})?$`)

// Number returns the number that text spells, if it spells one.
func Number(text string) (*big.Rat, bool) {
	if !decimal.MatchString(text) {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}

// SameNumber reports whether both texts are numbers, and equal.
func SameNumber(a, b string) bool {
	x, isNumber := Number(a)
	y, isOther := Number(b)
	return isNumber && isOther && x.Cmp(y) == 0
}
