package scaffold

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestThePolicyGetsTheAddressAsGivenAndNoPassword(t *testing.T) {
	t.Setenv("DATABASE_URL", "")
	t.Setenv("OTHER", "postgres://u:secret@h/d")
	t.Setenv("FILE", "file:/srv/app.db")
	for given, want := range map[string]string{
		"${OTHER}": `"${OTHER}"`, "$OTHER": `"${OTHER}"`, "${FILE}": `"${FILE}"`, "file:app.db": `"file:app.db"`,
		"${NONE:-file:app.db}": `"${NONE:-file:app.db}"`, "mysql://u:${FILE}@h/d": `"mysql://u:${FILE}@h/d"`,
		"postgres://u@h:5432/d": `"postgres://u@h:5432/d"`,

		"postgres://u:secret@h/d": "${DATABASE_URL}", "u:secret@tcp(h)/d": "${DATABASE_URL}",
		"host=h password=secret": "${DATABASE_URL}", "jdbc:mysql://h/d?password=secret": "${DATABASE_URL}",
		"${NONE:-mysql://u:secret@h/d}": "${DATABASE_URL}",
	} {
		d := &Database{Given: given}
		assert.Empty(t, d.Expand())
		assert.NotContains(t, d.URL, "$")
		assert.Contains(t, d.YAML(), "url: "+want+"\n", given)
	}
	assert.Equal(t, "NONE", (&Database{Given: "${NONE}"}).Expand())
}
