package guess

import (
	"regexp"
	"slices"
	"strings"
)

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

// IsSecret reports whether a field, header or variable of this name holds a credential or the like.
func IsSecret(name string) bool {
	words := Split(acronym.ReplaceAllString(name, "$1 $2"))
	joined := strings.Join(words, "")
	hasFragment := slices.ContainsFunc(fragments, func(f string) bool { return strings.Contains(joined, f) })
	if IsCSRF(name) || hasFragment {
		return true
	}
	for _, word := range words {
		word = strings.TrimRight(word, "0123456789")
		if slices.Contains(secretWords, word) || strings.HasSuffix(word, "token") || strings.HasSuffix(word, "secret") {
			return true
		}
	}
	leaf := Split(acronym.ReplaceAllString(Leaf(name), "$1 $2"))
	n := len(leaf)
	return n > 1 && leaf[n-1] == "key" && !slices.Contains(plainKeys, leaf[n-2])
}

// IsSecretParameter is IsSecret for a URL's parameter, which also carries keys, signatures and login codes.
func IsSecretParameter(name string) bool {
	return IsSecret(name) || slices.Contains([]string{"key", "code", "sid", "session"}, strings.ToLower(name)) ||
		Words("sig signature").In(name)
}

// IsSecretHeader is IsSecret for a request's header.
func IsSecretHeader(name string) bool {
	return IsSecret(name) || Words("key session signature").In(name)
}

// IsLabel reports whether a member names the value beside it, and IsLabelled whether it holds that value.
func IsLabel(member string) bool    { return slices.Contains(labels, strings.ToLower(member)) }
func IsLabelled(member string) bool { return slices.Contains(labelled, strings.ToLower(member)) }

// SecretTable matches the tables where any value but the shortest may be a credential, whatever its column is called.
var SecretTable = regexp.MustCompile(`(?i)(session|token|secret|credential|password|(\b|_|api)key|two_?factor)s?$`)

// LeadsToToken reports whether a segment of a path says that a token follows. A plural lists objects by their ids.
func LeadsToToken(segment string) bool {
	return Words("reset recover recovery password token confirm confirmation verify verification activate activation " +
		"magic invite invitation accept unsubscribe unlock secret signin login").In(segment)
}

// MayLeadToToken reports whether a segment of a path stands beside either an id or a token.
func MayLeadToToken(segment string) bool {
	return LeadsToToken(segment) || IsHook(segment) || Words("token invite invitation share shared auth session key").NounIn(segment)
}

// IsHook reports whether a URL, or the name of a field that holds one, is that of a webhook.
func IsHook(text string) bool {
	return containsAny(strings.ToLower(text), "hook", "callback", "notif", "slack", "discord", "telegram")
}

var (
	withExtension = regexp.MustCompile(`\.[a-z][a-z0-9]{1,4}$`)
	wordy         = regexp.MustCompile(
		`^(?:[A-Za-z]?[a-z]{1,15}(?:[-_.]|[A-Z][a-z]{2,15})*)$|^[a-z]+(?:[-_.][a-z]+)+$|^\d+$`)
	jumbled  = regexp.MustCompile(`[a-z]\d*[A-Z]+\d|\d[a-z]*[A-Z]|[a-z][A-Z]{3}`)
	unbroken = regexp.MustCompile(`[A-Za-z0-9]{24}`)
	longRun  = regexp.MustCompile(`[a-z]{16}`)
)

// LooksLikeToken reports whether a segment of a path is long, and is no number, file name or run of words.
func LooksLikeToken(segment string) bool {
	isLong := len(segment) >= 12 || len(segment) >= 8 && LooksRandom(segment)
	return isLong && !strings.ContainsAny(segment, "{}[]") && !withExtension.MatchString(segment) &&
		(!wordy.MatchString(segment) || longRun.MatchString(segment))
}

// LooksRandom reports whether such a segment is no UUID, hash or slug either.
func LooksRandom(segment string) bool { return jumbled.MatchString(segment) }

// IsUnguessable reports whether a token-like segment is long enough to be all that guards its URL.
func IsUnguessable(segment string) bool {
	return unbroken.MatchString(segment) || len(segment) >= 24 && LooksRandom(segment)
}
