package storage

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARenewalOfALentLoginIsSpreadAndRemembered(t *testing.T) {
	var spread []Renewal
	lent := Lent{Spread: func(_ context.Context, _ string, renewed []Renewal) { spread = renewed }}
	lent.Borrow("app", func() map[string]string { return map[string]string{"token": "old"} })
	lent.Borrow("app", func() map[string]string { return nil }) // the person has closed the tab
	lent.Renew(t.Context(), "app", []Renewal{{Key: "token", Value: "new"}})
	assert.Len(t, spread, 1)
	assert.Equal(t, []map[string]string{{"token": "old"}, {"token": "new"}}, lent.History("app"))
	assert.Empty(t, lent.Entries("other"))
}
