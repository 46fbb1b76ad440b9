package harness_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/provider"
)

// writingWorker sends a write whenever a page asks it for a URL with ?tell=NAME. It claims all pages on a message.
const writingWorker = `
	onfetch = (event) => {
		const name = new URL(event.request.url).searchParams.get("tell");
		if (name) event.respondWith(fetch("/write/" + name, {method: "POST"}));
	};
	onmessage = (event) => event.waitUntil(clients.claim().then(() => event.source.postMessage("claimed")))`

// installWorker has the person's tab at origin install writingWorker. It returns how to make that claim all pages.
func (l *lab) installWorker(t *testing.T, person *harnesstest.Person, origin string) (claim func()) {
	tab := person.In(t).Open(origin + "/")
	tab.Eval(fmt.Sprintf(`navigator.serviceWorker.register(%q).then(() => navigator.serviceWorker.ready)`,
		l.script(writingWorker)))
	t.Cleanup(func() {
		defer tab.Close()
		name := "own-" + l.serve("")[1:]
		tab.Eval(`fetch("/?tell=` + name + `")`)
		assert.True(t, l.saw(name), "the worker should write for the person's own tab")
		tab.Eval(`navigator.serviceWorker.ready.then(worker => worker.unregister())`)
	})
	return func() {
		tab.Eval(`navigator.serviceWorker.ready.then(worker => new Promise(claimed => {
			navigator.serviceWorker.onmessage = () => claimed();
			worker.active.postMessage(0);
		}))`)
	}
}

func TestThePersonsServiceWorkerWritesForNoTest(t *testing.T) {
	l := newLab()
	person, paired := l.person(t)
	// A remote browser is driven as a managed one is: without the extension's relay.
	remote := harness.Provider(provider.Remote{URL: person.DevToolsURL})

	// provoke makes each kind of request that a worker could answer.
	provoke := func(t *testing.T, s *harness.Session, origin string) {
		name := l.serve("")[1:]
		address := origin + "/?tell=" + name
		eval(t, s.Page, `url => fetch(url).then(r => r.text())`, address)
		eval(t, s.Page, `url => Promise.all(["img", "iframe"].map(tag => new Promise(done => {
			document.body.append(Object.assign(document.createElement(tag), {src: url, onload: done, onerror: done}))
		}))).then(() => {})`, address)
		eval(t, s.Page, `url => new Promise(done => {
			new Worker(URL.createObjectURL(new Blob(["fetch('" + url + "').then(() => postMessage(0))"]))).onmessage = () => done()
		})`, address)
		_, err := s.Page.Goto(address)
		require.NoError(t, err)
		assert.False(t, l.saw(name), "the worker wrote")
	}
	for kind, browser := range map[string]harness.Option{"paired": paired, "remote": remote} {
		t.Run(kind+"/installed before the test", func(t *testing.T) {
			claim := l.installWorker(t, person, l.URL)
			s := l.open(t, "/", browser)
			claim()
			provoke(t, s, l.URL)
		})
		t.Run(kind+"/installed while the page is open", func(t *testing.T) {
			s := l.open(t, "/", browser)
			l.installWorker(t, person, l.URL)()
			provoke(t, s, l.URL)
		})
		for where, origin := range map[string]string{"the home origin": l.URL, "another origin": l.Other} {
			t.Run(kind+"/installed on "+where+" before the page opens", func(t *testing.T) {
				s := harness.New(t, append(l.options(), browser)...)
				claim := l.installWorker(t, person, origin)
				name := l.serve("")[1:]
				_, err := s.Page.Goto(origin + "/?tell=" + name)
				require.NoError(t, err)
				assert.False(t, l.saw(name), "the worker wrote for a navigation")
				claim()
				provoke(t, s, origin)
			})
		}
	}
}

func TestAPageWithoutAServiceWorkerHasTheMemoryCache(t *testing.T) {
	l := sharedLab()
	script := l.handle(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		w.Header().Set("Cache-Control", "max-age=3600")
	})
	page := l.serve(`<script src=` + script + `></script>`)
	s := l.open(t, page)
	session, err := s.Context.NewCDPSession(s.Page)
	require.NoError(t, err)
	fromMemory := make(chan bool, 1)
	session.Once("Network.requestServedFromCache", func(map[string]any) { fromMemory <- true })
	_, err = session.Send("Network.enable", nil)
	require.NoError(t, err)
	_, err = s.Page.Goto(page + "?again")
	require.NoError(t, err)
	harnesstest.Await(t, "the script to come from memory", func() bool { return len(fromMemory) > 0 })
}
