package postgres

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
)

func TestARecordTellsNullFromEmpty(t *testing.T) {
	text := func(content string) schema.Value { return schema.NewValue(schema.Text, content) }
	row := schema.Row{text("1"), schema.Null, text(""), text(`a "b",\ (c)`), schema.Null}
	assert.Equal(t, row, parseRecord(`(1,,"","a ""b"",\\ (c)",)`))
	assert.Equal(t, row, parseRecord(formatRecord(row)))
}
