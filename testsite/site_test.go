package testsite_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/testsite"
)

type visitor struct {
	t      *testing.T
	site   *testsite.Site
	client *http.Client
	header http.Header
}

func start(t *testing.T, opts testsite.Options) *testsite.Site {
	site, err := testsite.Start(opts)
	require.NoError(t, err)
	t.Cleanup(func() { _ = site.Close() })
	return site
}

func visit(t *testing.T, site *testsite.Site) *visitor {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	return &visitor{t: t, site: site, client: &http.Client{Jar: jar}, header: http.Header{}}
}

func logIn(t *testing.T, site *testsite.Site, user string) *visitor {
	v := visit(t, site)
	v.post("/login", "user="+user+"&password="+testsite.Password)
	code, err := totp.GenerateCode(testsite.TOTPSecret, time.Now())
	require.NoError(t, err)
	_, body := v.post("/login/code", "code="+code)
	token := regexp.MustCompile(`name="csrf-token" content="(\w+)"`).FindStringSubmatch(body)
	require.NotNil(t, token, body)
	v.header.Set("X-CSRF-Token", token[1])
	return v
}

func (v *visitor) do(method, path, kind, body string) (int, string) {
	req, err := http.NewRequest(method, v.site.URL+path, strings.NewReader(body))
	require.NoError(v.t, err)
	req.Header = v.header.Clone()
	req.Header.Set("Content-Type", kind)
	resp, err := v.client.Do(req)
	require.NoError(v.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(v.t, err)
	return resp.StatusCode, string(text)
}

func (v *visitor) get(path string) string {
	_, body := v.do("GET", path, "", "")
	return body
}

func (v *visitor) post(path, form string) (int, string) {
	return v.do("POST", path, "application/x-www-form-urlencoded", form)
}

func TestLoginNeedsPasswordAndCode(t *testing.T) {
	site := start(t, testsite.Options{})
	v := visit(t, site)
	for _, form := range []string{"user=qa-alice&password=wrong", "user=nobody&password=" + testsite.Password} {
		_, body := v.post("/login", form)
		assert.Contains(t, body, "Wrong user name or password")
	}
	v.post("/login", "user=qa-alice&password="+testsite.Password)
	_, body := v.post("/login/code", "code=abcdef")
	assert.Contains(t, body, "That code is wrong")
	assert.NotContains(t, v.get("/me"), "whoami")

	v = logIn(t, site, "qa-alice")
	assert.Contains(t, v.get("/me"), `id="whoami" href="/me">qa-alice<`)
	v.get("/logout")
	status, _ := v.do("GET", "/api/customers", "", "")
	assert.Equal(t, http.StatusUnauthorized, status)
}

func TestCookieIsHiddenFromScriptsAndOtherSites(t *testing.T) {
	site := start(t, testsite.Options{})
	resp, err := http.PostForm(site.URL+"/login", url.Values{"user": {"qa-bob"}, "password": {testsite.Password}})
	require.NoError(t, err)
	defer resp.Body.Close()
	require.Len(t, resp.Cookies(), 1)
	assert.True(t, resp.Cookies()[0].HttpOnly)
	assert.Equal(t, http.SameSiteStrictMode, resp.Cookies()[0].SameSite)
}

func TestForgedWritesChangeNothing(t *testing.T) {
	site := start(t, testsite.Options{})
	before := site.Dump()
	for name, value := range map[string]string{"X-CSRF-Token": "stale", "Sec-Fetch-Site": "cross-site"} {
		v := logIn(t, site, "qa-alice")
		v.header.Set(name, value)
		status, _ := v.post("/status", "status=forged")
		assert.Equal(t, http.StatusForbidden, status, name)
	}
	assert.Equal(t, before, site.Dump())
	assert.Equal(t, "[POST /status POST /status]", fmt.Sprint(site.Requests()))
}

func TestProfileForm(t *testing.T) {
	site := start(t, testsite.Options{})
	v, before := logIn(t, site, "qa-alice"), site.Dump()
	status, body := v.post("/settings/profile", "display_name=&timezone=UTC")
	assert.Equal(t, http.StatusOK, status)
	assert.Contains(t, body, "are required")
	assert.Equal(t, before, site.Dump())

	_, body = v.post("/settings/profile", "display_name=<b>&timezone=UTC&topics=security&topics=billing")
	assert.Contains(t, body, "Profile updated.")
	assert.Contains(t, body, `value="&lt;b&gt;"`)
	assert.NotContains(t, v.get("/settings/profile"), "Profile updated.", "the flash shows once")
	assert.Contains(t, site.Dump(), `display_name="<b>" bio="" timezone="UTC" newsletter="0" topics="billing,security"`)
}

func TestWorkspaceFormTakesAnUpload(t *testing.T) {
	site := start(t, testsite.Options{})
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	require.NoError(t, form.WriteField("name", "Renamed"))
	require.NoError(t, form.WriteField("features", "tax"))
	file, err := form.CreateFormFile("logo", "logo.png")
	require.NoError(t, err)
	_, err = io.WriteString(file, "pixels")
	require.NoError(t, err)
	require.NoError(t, form.Close())

	logIn(t, site, "qa-alice").do("POST", "/settings/workspace", form.FormDataContentType(), body.String())
	assert.Contains(t, site.Dump(), fmt.Sprintf(`name="Renamed" owner="qa-root" features="tax" regions="" logo="logo.png %x"`, sha256.Sum256([]byte("pixels"))))
}

func TestCustomerAPI(t *testing.T) {
	site := start(t, testsite.Options{})
	v, before := logIn(t, site, "qa-alice"), site.Dump()
	for _, step := range []struct {
		method, path, body string
		status             int
		answer             string
	}{
		{"POST", "/api/customers", `{"name":"New","note":"n"}`, 201, `{"id":202,"name":"New","email":"","tier":"free","note":"n"}`},
		{"PATCH", "/api/customers/202", `{"tier":"pro"}`, 200, `"tier":"pro","note":"n"`},
		{"PUT", "/api/customers/202", `{"name":"Newer"}`, 200, `"tier":"free","note":""`},
		{"PATCH", "/api/customers/202", `{"tier":"gold"}`, 422, "tier must be"},
		{"PATCH", "/api/customers/202", `{`, 400, "not a customer"},
		{"POST", "/api/search", `{"query":"newer"}`, 200, `[{"id":202,`},
		{"GET", "/customers/export.csv", "", 200, "202,Newer,,free,\n"},
		{"DELETE", "/api/customers/202", "", 204, ""},
		{"GET", "/api/customers/202", "", 404, "Not found"},
	} {
		status, answer := v.do(step.method, step.path, "application/json", step.body)
		assert.Equal(t, step.status, status, step)
		assert.Contains(t, answer, step.answer, step)
	}
	assert.Equal(t, before, site.Dump())
}

func TestOneWayActions(t *testing.T) {
	site := start(t, testsite.Options{})
	v := logIn(t, site, "qa-root")
	v.post("/invoices/1/send", "message=Thanks")
	v.post("/invoices/2/paid", "")
	v.post("/invoices/3/delete", "")
	v.post("/settings/transfer", "to=real-rita")
	status, _ := v.post("/settings/transfer", "to=qa-root")
	assert.Equal(t, http.StatusForbidden, status)

	dump := site.Dump()
	assert.Contains(t, dump, `invoice="1" sender="qa-root" message="Thanks"`)
	assert.Contains(t, dump, `cents="48050" status="paid"`)
	assert.NotContains(t, dump, `invoices id="3"`)
	assert.Contains(t, dump, `owner="real-rita"`)
}

func TestInterceptorCanWithholdARequest(t *testing.T) {
	site := start(t, testsite.Options{})
	v, before := logIn(t, site, "qa-alice"), site.Dump()
	site.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadGateway) })
	v.post("/status", "status=Away")
	assert.Equal(t, before, site.Dump())
	site.Intercept(nil)
	v.post("/status", "status=Away")
	assert.Contains(t, site.Dump(), `status="Away"`)
}

func TestDatabaseFileOutlivesTheSite(t *testing.T) {
	opts := testsite.Options{Database: filepath.Join(t.TempDir(), "odd? name.db")}
	site := start(t, opts)
	logIn(t, site, "qa-bob").post("/status", "status=Kept")
	require.NoError(t, site.Close())
	assert.FileExists(t, opts.Database)
	assert.Contains(t, start(t, opts).Dump(), `status="Kept"`)
}
