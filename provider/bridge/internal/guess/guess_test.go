package guess

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLogin(t *testing.T) {
	for name, want := range map[string]bool{"accessToken": true, "PHPSESSID": true, "connect.sid": true, "author": false, "sidebar": false} {
		assert.Equal(t, want, Login(name), name)
	}
}

// An event in which no hint is found is not masked.
func TestEveryCredentialHasAHint(t *testing.T) {
	for _, name := range append([]string{"Cookie", "Set-Cookie", "Proxy-Authorization"}, TokenHeaders...) {
		has := func(hint []byte) bool { return strings.Contains(strings.ToLower(name), string(hint)) }
		assert.True(t, Credential(name) && slices.ContainsFunc(CredentialHints, has), name)
	}
}
