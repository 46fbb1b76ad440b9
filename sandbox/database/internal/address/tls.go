package address

import (
	"path/filepath"
	"slices"
	"strings"
)

// Mode is how far a connection must be protected, from the least to the most.
type Mode int

// The modes.
const (
	Unsaid Mode = iota
	Disable
	Allow
	Prefer
	Require
	VerifyCA
	VerifyFull
)

// String returns the value of libpq's sslmode.
func (m Mode) String() string {
	return [...]string{"", "disable", "allow", "prefer", "require", "verify-ca", "verify-full"}[m]
}

// TLS says how to protect a connection. CA, Cert and Key are paths; CA may also be "system".
type TLS struct {
	Mode          Mode
	CA, Cert, Key string
}

var modes = map[string]Mode{
	"disable": Disable, "disabled": Disable, "allow": Allow, "prefer": Prefer, "preferred": Prefer,
	"require": Require, "required": Require, "skipverify": Require, "noverify": Require, "trust": Require,
	"verifyca": VerifyCA, "verifyfull": VerifyFull, "verifyidentity": VerifyFull,
	`{"rejectunauthorized":true}`: VerifyFull, `{"rejectunauthorized":false}`: Require,
}

// switches holds what each parameter that is true or false asks for when it is true.
var switches = map[string]Mode{
	"usessl": Require, "requiressl": Require, "ssldisabled": Disable,
	"verifyservercertificate": VerifyCA, "sslverifycert": VerifyCA,
	"sslverify": VerifyFull, "sslverifyservercert": VerifyFull, "sslverifyidentity": VerifyFull,
	"sslcheckhostname": VerifyFull,
}

// tlsWishes gathers the parameters about TLS. Where they differ, the strictest holds.
type tlsWishes struct {
	TLS
	// on is a bare ssl=true, which asks for all checks unless another parameter says which. lenient says none.
	on, lenient bool
}

// take reports whether it has understood a parameter.
func (w *tlsWishes) take(key, value string) bool {
	word := strings.ReplaceAll(canonical(value), " ", "")
	yes := slices.Contains([]string{"true", "1", "on", "yes"}, word)
	no := slices.Contains([]string{"false", "0", "off", "no"}, word)
	isMode := key == "sslmode" || key == "ssl" || key == "tls"
	switch {
	case key == "sslrootcert" || key == "sslca" || key == "serversslcert":
		w.CA = value
	case key == "sslcert":
		w.Cert = value
	case key == "sslkey":
		w.Key = value
	case isMode && modes[word] != Unsaid:
		w.raise(modes[word])
	case isMode && yes:
		w.on = true
	case (isMode || key == "usessl") && no:
		w.raise(Disable)
	case switches[key] != Unsaid && yes:
		w.raise(switches[key])
	case switches[key] != Unsaid && no:
		w.lenient = w.lenient || switches[key] > Require
	case key == "sslaccept" && word == "strict":
		w.raise(VerifyFull)
	case key == "sslaccept" && word == "acceptinvalidcerts", key == "trustservercertificate" && yes,
		key == "sslfactory" && value == "org.postgresql.ssl.NonValidatingFactory":
		w.lenient = true
	default:
		return false
	}
	return true
}

func (w *tlsWishes) raise(mode Mode) { w.Mode = max(w.Mode, mode) }

func (w *tlsWishes) resolve(dir string) TLS {
	if w.Key == "" && w.CA == "" { // to Prisma, sslcert is the server's
		w.CA, w.Cert = w.Cert, ""
	}
	switch {
	case w.on && w.Mode < Require && !w.lenient, w.CA == "system":
		w.raise(VerifyFull)
	case w.CA != "" && w.Mode != Disable && (!w.lenient || w.Mode == Unsaid):
		w.raise(VerifyCA)
	case w.on, w.Cert != "" && w.Mode == Unsaid:
		w.raise(Require)
	case w.lenient && w.Mode == Unsaid:
		w.raise(Prefer)
	}
	for _, path := range []*string{&w.CA, &w.Cert, &w.Key} {
		if *path == "" || *path == "system" {
			continue
		}
		if prisma := within(filepath.Join(dir, "prisma"), *path); isFile(within(dir, *path)) || !isFile(prisma) {
			*path = within(dir, *path)
		} else {
			*path = prisma
		}
	}
	return w.TLS
}
