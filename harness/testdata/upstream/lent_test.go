// This file takes the place of playwright-go's helper_test.go, and gives each of its tests a lent page.
package playwright_test

import (
	"io"
	"log"
	"net/http"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/mxschmitt/playwright-go"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/harness/internal/driver"
	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/sandbox"
)

// testLimit ends the run, as some of the tests wait for an event with no limit of their own.
const testLimit = time.Minute

// The names that the tests expect.
var (
	pw          *playwright.Playwright
	browserType playwright.BrowserType
	browser     playwright.Browser
	context     playwright.BrowserContext
	page        playwright.Page
	expect      = playwright.NewPlaywrightAssertions(5000)

	browserName                               = "chromium"
	headless, isChromium, isFirefox, isWebKit = true, true, false, false
)

func skipWebKitMacOSPopup(*testing.T) {}

func TestMain(m *testing.M) {
	var err error
	if pw, err = driver.Start(); err != nil {
		log.Fatal(err)
	}
	browserType, server, utils = pw.Chromium, newTestServer(), &testUtils{}
	server.mux.HandleFunc("/whoami", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<!doctype html><b>tester</b>")
	})
	os.Exit(m.Run())
}

var thisMachineOnly = provider.Managed{
	Args: []string{"--host-resolver-rules=MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"},
}

var policy = sync.OnceValue(func() *sandbox.Policy {
	return &sandbox.Policy{
		BaseURL: server.PREFIX, Origins: []string{server.CROSS_PROCESS_PREFIX},
		Identity: sandbox.Probe{From: "/whoami", CSS: "b"}, Accounts: []sandbox.Account{{Name: "tester"}},
		Pass: []string{"POST /**", "PUT /**", "WS /**"},
	}
})

func BeforeEach(t *testing.T, options ...playwright.BrowserNewContextOptions) {
	limit := time.AfterFunc(testLimit, func() { log.Fatalf("%s hangs", t.Name()) })
	t.Cleanup(func() {
		limit.Stop()
		server.AfterEach()
	})
	options = append(options, playwright.BrowserNewContextOptions{AcceptDownloads: new(true), HasTouch: new(true)})
	s := harness.New(t, harness.Policy(policy()), harness.Provider(thisMachineOnly), harness.ContextOptions(options[0]),
		harness.Login(func(playwright.Page, string) error { return nil }),
		harness.AllowDownloads(), harness.AllowPermissions("*"))
	browser, context, page = s.Context.Browser(), s.Context, s.Page
}
