package payload

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzParse checks that a body which is understood means the same after it is written again.
func FuzzParse(f *testing.F) {
	f.Add("application/x-www-form-urlencoded", "_method=put", []byte("a=1&a=%zz&b"))
	f.Add("application/json", "", []byte(`[{"query":"mutation M { ...F } fragment F on T { a(x: {y: [1]}) ...F }"}]`))
	f.Add("multipart/form-data; boundary=b", "", []byte("--b\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\n1\r\n--b--\r\n"))
	f.Fuzz(func(t *testing.T, contentType, query string, data []byte) {
		r, err := Parse(http.MethodPost, &url.URL{RawQuery: query}, http.Header{"Content-Type": {contentType}}, data, false)
		require.False(t, IsRead(r.Verb), "an override made a write a read")
		mutations, _ := r.Mutations()
		for _, m := range mutations {
			require.NotEmpty(t, m.Exact("mutation")[0])
		}
		if err != nil || r.Body.Encoding != Form && r.Body.Encoding != JSON {
			return
		}
		data, contentType = r.Body.Encode()
		again, err := ParseBody(contentType, data, false)
		require.NoError(t, err)
		require.Equal(t, r.Body.Flat(), again.Flat())
	})
}
