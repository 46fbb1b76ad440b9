package tabs

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseDataURL(t *testing.T) {
	for address, want := range map[string][2]string{
		"data:,100% a%20b": {"text/plain", "100% a b"}, "data:text/html;base64,PHA+": {"text/html", "<p>"},
	} {
		page, err := parseDataURL(address)
		require.NoError(t, err)
		assert.Equal(t, want, [2]string{page.contentType, page.body})
	}
	_, err := parseDataURL("data:text/html")
	assert.Error(t, err)
}
