package client

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

func TestCommandsThatReachPastTheTabAreRefused(t *testing.T) {
	for command, allowed := range map[string]bool{
		`DOM.getDocument {}`: true, `Network.getResponseBody {}`: true, `Page.navigate {"url":"https://app.test"}`: true,
		`Page.navigate {"url":"FILE:///etc"}`: false, `Network.loadNetworkResource {}`: false, `Future.command {}`: false,
		`Runtime.removeBinding {"name":"__loaner"}`: false,
	} {
		method, params, _ := strings.Cut(command, " ")
		m := &cdp.Message{Method: method, Params: []byte(params)}
		assert.Equal(t, allowed, check(nil, m, readPageParams(m)) == nil, command)
	}
}
