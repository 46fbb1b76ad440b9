package console

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestProgressIsOnlyForWhatIsSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var text strings.Builder
		c := &Console{Err: Stream{w: &text}}
		for activity, takes := range map[string]time.Duration{"Quick": 500 * time.Millisecond, "Slow": 15 * time.Second} {
			done := c.Progress(activity)
			time.Sleep(takes)
			done()
		}
		assert.Equal(t, "Slow…\nSlow… (11s)\n", text.String())
	})
}

func TestControlCharactersAreEscaped(t *testing.T) {
	var text strings.Builder
	s := Stream{w: &text}
	s.Linef("%s", "a\x1b[2J\r\u009b")
	assert.NoError(t, s.JSON("a\x1b\u009b"))
	assert.Equal(t, `a\x1b[2J\r\u009b`+"\n"+`"a\u001b\u009b"`+"\n", text.String())
}
