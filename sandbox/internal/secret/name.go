// Package secret knows which names and values are credentials, and masks them.
package secret

import (
	"regexp"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/field"
)

// Masked stands in for a secret value.
const Masked = "[masked]"

var (
	// fragments make a name secret wherever they stand in it, whatever its case and separators.
	fragments = strings.Fields(`password passwd passphrase passcode apikey privatekey privkey accesskey secretkey
		signingkey encryptionkey licensekey authorization credential cardnumber creditcard sessionid sessid recoverycode
		backupcode securitycode securityanswer clientsecret accesstoken authtoken connectionstring webhookurl`)
	secretWords = strings.Fields(`secret secrets token tokens pwd pw pass psk pin otp totp cvv cvc ssn jwt cookie auth
		bearer dsn salt hmac mnemonic`)
	// plainKeys are the kinds of key that open nothing. Any other "…_key" is taken for a credential.
	plainKeys = strings.Fields(`sort primary foreign unique lookup cache row partition group field item object meta
		project issue space board parent translation message label shortcut hot public idempotency setting config
		option column template flag`)
	// labels are the members that name the value beside them, as in {"key": "DB_PASSWORD", "value": "…"}.
	labels = strings.Fields("key name path field variable var header setting option label id")
	// labelled are the members that hold such a value.
	labelled = strings.Fields("value values val content data default")

	acronym = regexp.MustCompile(`([A-Z0-9])([A-Z][a-z])`)
)

// IsName reports whether a field, header or variable of this name holds a credential or the like.
func IsName(name string) bool {
	words := field.Words(acronym.ReplaceAllString(name, "$1 $2"))
	joined := strings.Join(words, "")
	hasFragment := slices.ContainsFunc(fragments, func(f string) bool { return strings.Contains(joined, f) })
	if field.IsCSRF(name) || hasFragment {
		return true
	}
	for _, word := range words {
		word = strings.TrimRight(word, "0123456789")
		if slices.Contains(secretWords, word) || strings.HasSuffix(word, "token") || strings.HasSuffix(word, "secret") {
			return true
		}
	}
	leaf := field.Words(acronym.ReplaceAllString(field.Leaf(name), "$1 $2"))
	n := len(leaf)
	return n > 1 && leaf[n-1] == "key" && !slices.Contains(plainKeys, leaf[n-2])
}

// IsParameter is IsName for a URL's parameter, which also carries keys, signatures and login codes.
func IsParameter(name string) bool {
	return IsName(name) || slices.Contains([]string{"key", "code", "sid", "session"}, strings.ToLower(name)) ||
		field.HasWord(name, "sig signature")
}

// IsHeader is IsName for a request's header.
func IsHeader(name string) bool { return IsName(name) || field.HasWord(name, "key session signature") }

func isLabel(member string) bool    { return slices.Contains(labels, strings.ToLower(member)) }
func isLabelled(member string) bool { return slices.Contains(labelled, strings.ToLower(member)) }
