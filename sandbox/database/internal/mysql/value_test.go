package mysql

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
)

func TestAnImageTellsNullFromEmpty(t *testing.T) {
	row := schema.Row{schema.Null, schema.NewValue(schema.Bytes, ""), schema.NewValue(schema.Bytes, ",\xff")}
	assert.Equal(t, "-,,2CFF", formatImage(row))
	assert.Equal(t, row, parseImage(formatImage(row)))
}

func TestJSONIsBuiltWithItsTypes(t *testing.T) {
	// The document is 1, its members 2 and 3, and the array's elements 4 to 6.
	assert.Equal(t, "JSON_EXTRACT(JSON_ARRAY(JSON_OBJECT(_utf8mb4 x'7a',CAST('10.50' AS DECIMAL(65, 2)),_utf8mb4 x'6161',"+
		"JSON_ARRAY(10.5e0,CAST('7' AS UNSIGNED),NULL))), '$[0]')",
		buildJSON(`{"z": 10.50, "aa": [10.5, 7, null]}`+"\n"+`{"2": "DECIMAL", "5": "UNSIGNED INTEGER"}`))
}
