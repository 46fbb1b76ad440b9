package policy

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/gate"
)

func TestEachLineOfAPolicyDecidesAClass(t *testing.T) {
	rules, err := Compile(&Policy{
		BaseURL: "http://app.test", Identity: Probe{CSS: "b"}, Accounts: []Account{{Name: "alice"}},
		Pass: []string{"POST /search"}, Drop: []string{"POST /metrics"}, Risky: []string{"GET /purge", "WS /admin"},
		Records: map[string]Record{"star": {Match: []string{"GET /star/{id}"}}},
	})
	require.NoError(t, err)
	for request, want := range map[string][2]any{
		"GET http://app.test/":         {Read, false},
		"POST http://app.test/search":  {Pass, false},
		"POST http://app.test/metrics": {Drop, false},
		"POST http://app.test/other":   {Write, false},
		"GET http://app.test/star/1":   {Write, false},
		"GET http://app.test/purge":    {Write, true},
		"GET http://app.test/sign-out": {Write, true},
		"GET http://other.test/":       {Outside, false},
		"GET ws://app.test/chat":       {Write, false},
		"GET ws://app.test/admin":      {Write, true},
	} {
		method, address, _ := strings.Cut(request, " ")
		r := &gate.Request{Method: method, Kind: gate.Script}
		if r.URL, err = url.Parse(address); r.URL.Scheme == "ws" {
			r.Kind = gate.Socket
		}
		require.NoError(t, err)
		f := rules.Classify(r, nil)
		require.Equal(t, want, [2]any{f.Class, f.Risky}, request)
	}
}
