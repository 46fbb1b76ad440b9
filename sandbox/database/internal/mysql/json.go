package mysql

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
)

// MySQL's JSON holds decimals, times and bytes, which its text does not tell from doubles and strings, and its parser
// rounds doubles. So a value is kept as its text and, on a second line, the types that parsing would not give.
// It goes back as an expression that builds it. MariaDB's JSON is only text.

// typedJSON numbers the document, then all members of its objects, and then all elements of its arrays.
const typedJSON = `CONCAT(%[1]s, IFNULL((SELECT CONCAT(_utf8mb4 x'0a', JSON_OBJECTAGG(n, JSON_TYPE(v)))
FROM JSON_TABLE(JSON_EXTRACT(%[1]s, '$', '$**.*', '$**[*]'), '$[*]' COLUMNS (n FOR ORDINALITY, v JSON PATH '$')) node
WHERE CASE JSON_TYPE(v) WHEN 'INTEGER' THEN v > 4294967295 WHEN 'UNSIGNED INTEGER' THEN v <= 4294967295
	ELSE JSON_TYPE(v) NOT IN ('OBJECT', 'ARRAY', 'STRING', 'DOUBLE', 'BOOLEAN', 'NULL') END), ''))`

// node is a part of a document.
type node struct {
	value    any
	kind     string // JSON_TYPE, where parsing would give another
	keys     []string
	children []*node
}

// buildJSON returns SQL for a value that typedJSON gave.
func buildJSON(content string) string {
	decoder := json.NewDecoder(strings.NewReader(content))
	decoder.UseNumber()
	var value any
	var kinds map[int]string
	_, _ = decoder.Decode(&value), decoder.Decode(&kinds) // the server wrote both, the second only if needed
	var members, elements []*node
	var walk func(*node)
	walk = func(n *node) {
		switch v := n.value.(type) {
		case map[string]any:
			n.keys = slices.SortedFunc(maps.Keys(v), inStoredOrder)
			for _, key := range n.keys {
				n.children = append(n.children, &node{value: v[key]})
			}
			members = append(members, n.children...)
		case []any:
			for _, element := range v {
				n.children = append(n.children, &node{value: element})
			}
			elements = append(elements, n.children...)
		}
		for _, child := range n.children {
			walk(child)
		}
	}
	root := &node{value: value}
	walk(root)
	for i, n := range slices.Concat([]*node{root}, members, elements) {
		n.kind = kinds[i+1]
	}
	return "JSON_EXTRACT(JSON_ARRAY(" + root.sql() + "), '$[0]')"
}

func inStoredOrder(a, b string) int {
	if len(a) != len(b) {
		return len(a) - len(b)
	}
	return strings.Compare(a, b)
}

func (n *node) sql() string {
	switch v := n.value.(type) {
	case map[string]any:
		pairs := make([]string, len(n.keys))
		for i, key := range n.keys {
			pairs[i] = text(key) + "," + n.children[i].sql()
		}
		return "JSON_OBJECT(" + strings.Join(pairs, ",") + ")"
	case []any:
		return "JSON_ARRAY(" + schema.Join(n.children, ",", (*node).sql) + ")"
	case json.Number:
		return numberSQL(v.String(), n.kind)
	case string:
		return stringSQL(v, n.kind)
	case bool:
		return fmt.Sprintf("CAST('%t' AS JSON)", v)
	}
	return "NULL"
}

func numberSQL(digits, kind string) string {
	_, fraction, isFraction := strings.Cut(digits, ".")
	whole, _ := strconv.ParseUint(digits, 10, 64) // zero for a negative one
	switch {
	case kind == "DECIMAL":
		return fmt.Sprintf("CAST('%s' AS DECIMAL(65, %d))", digits, len(fraction))
	case strings.Contains(digits, "e"):
		return digits
	case isFraction:
		return digits + "e0"
	case kind == "UNSIGNED INTEGER" || kind == "" && whole > math.MaxUint32:
		return "CAST('" + digits + "' AS UNSIGNED)"
	}
	return "CAST('" + digits + "' AS SIGNED)"
}

func stringSQL(value, kind string) string {
	// Some types come only from a column.
	fromColumn := func(columnType, source string) string {
		return "(SELECT JSON_EXTRACT(JSON_ARRAY(v), '$[0]') FROM JSON_TABLE(JSON_ARRAY(" + source +
			"), '$[*]' COLUMNS (v " + columnType + " PATH '$')) typed)"
	}
	switch kind {
	case "":
		return text(value)
	case "DATE":
		return "CAST(" + text(value) + " AS DATE)"
	case "TIME", "DATETIME":
		return "CAST(" + text(value) + " AS " + kind + "(6))"
	case "TIMESTAMP":
		return fromColumn("TIMESTAMP(6)", text(value))
	}
	// The rest is shown as base64:typeN:DIGITS, where N is the protocol's number for a type of column.
	number, digits, _ := strings.Cut(strings.TrimPrefix(value, "base64:type"), ":")
	data, _ := base64.StdEncoding.DecodeString(digits) // a mistake shows when the row is read back
	if kind == "BIT" && len(data) <= 8 {
		bits := binary.BigEndian.Uint64(append(make([]byte, 8-len(data)), data...))
		return fromColumn(fmt.Sprintf("BIT(%d)", 8*len(data)), strconv.FormatUint(bits, 10))
	}
	bytes := fmt.Sprintf("CAST(x'%x' AS BINARY)", data)
	if columnType := map[string]string{
		"249": "TINYBLOB", "250": "MEDIUMBLOB", "251": "LONGBLOB", "252": "BLOB",
		"254": fmt.Sprintf("BINARY(%d)", len(data)),
	}[number]; columnType != "" {
		return fromColumn(columnType, bytes)
	}
	return bytes
}
