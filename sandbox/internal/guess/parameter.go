package guess

import (
	"regexp"
	"strings"
)

var securityWords = regexp.MustCompile(`ssl|tls|cert|crypt|cipher|auth|gss|krb|kerberos|jaas|secur|trust|verif|` +
	`pass|pwd|token|secret|credential|key$|keystore|identity|channelbinding|peer|readonly|` +
	`ssh|proxy|socketfactory|hostaddr|defaultfile|publickey`)

// AboutSecurity reports whether a parameter of a database's URL may say how a connection is protected, or where it
// leads.
func AboutSecurity(name string) bool {
	return securityWords.MatchString(dashes.Replace(strings.ToLower(name)))
}
