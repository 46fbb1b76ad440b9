package postgres

import (
	"strings"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
)

// parseRecord reads a row's text, such as (1,,"a ""b"""). That form, unlike JSON, keeps every type's value exactly.
func parseRecord(text string) (row schema.Row) {
	var field []byte
	quoted, present := false, false
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' || quoted && c == '"' && text[i+1] == '"':
			i++
			field = append(field, text[i])
		case c == '"':
			quoted, present = !quoted, true
		case !quoted && (c == ',' || c == ')'):
			if row = append(row, schema.Null); present {
				row[len(row)-1] = schema.NewValue(schema.Text, string(field))
			}
			field, present = field[:0], false
		default:
			field, present = append(field, c), true
		}
	}
	return row
}

func formatRecord(row schema.Row) string {
	return "(" + schema.Join(row, ",", func(v schema.Value) string {
		if v == schema.Null {
			return ""
		}
		return schema.Enclose(`"`, strings.ReplaceAll(v.Content(), `\`, `\\`))
	}) + ")"
}
