package provider

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/provider/bridge"
)

func TestARemoteErrorKeepsTheFarmsKeyToItself(t *testing.T) {
	farm := httptest.NewServer(http.NotFoundHandler())
	defer farm.Close()
	for _, url := range []string{"", "::s3cret", farm.URL + "?key=s3cret", strings.Replace(farm.URL, "http", "ws", 1) + "/s3cret"} {
		_, err := Remote{URL: url}.Browsers(t.Context(), bridge.App{})
		require.ErrorContains(t, err, "LOANER_REMOTE_URL")
		assert.NotContains(t, err.Error(), "s3cret")
	}
}
