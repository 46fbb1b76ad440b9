package console

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestColourIsForTerminalsThatWantIt(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	require.NoError(t, err)
	defer terminal.Close()
	printed := func(noColour, term string) string {
		t.Setenv("NO_COLOR", noColour)
		t.Setenv("TERM", term)
		var text strings.Builder
		stream := newStream(terminal)
		stream.w = &text
		stream.Markf(Good, "ok", "%s", "from the app: \x1b[2J\r")
		return text.String()
	}
	assert.Equal(t, "\x1b[32mok\x1b[0m from the app: \\x1b[2J\\r\n", printed("", "xterm"))
	assert.Equal(t, "ok from the app: \\x1b[2J\\r\n", printed("1", "xterm"))
	assert.NotContains(t, printed("", "dumb"), "\x1b")
}
