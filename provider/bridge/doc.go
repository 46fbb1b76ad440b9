// Package bridge relays the DevTools protocol between a test and its own tabs in a real browser, and holds every
// request of those tabs until it has been judged.
//
// Suites do not need this package. It is for those who write a provider, which returns a [Browser]: from [Dial], or
// from a [Listener] at which Loaner's extension has arrived.
//
// # Parts
//
// Each package under internal owns its state, and imports only those before it here:
//
//	cdp, weburl, guess, scripts  typed DevTools messages, URLs, guesses from names, scripts that run in pages
//	link                         the connection to a browser, its tabs, and HTTP challenges
//	helper                       empty tabs on the app's origin, which read snapshots and send undos
//	credentials                  masking cookies and tokens, and putting cookies back
//	storage                      a test's own stores, and a login that is kept in one
//	gate                         holding a request or a message, and following a write to its answer
//	tabs                         guarding each tab, frame and worker before it runs
//	client                       a DevTools client's view, which has nothing of the person's
//	session                      all of these for one loan
//
// # Links
//
// A paired browser is reached through the extension, which relays with chrome.debugger. A test process opens the
// pairing's port, the extension dials it, and both prove the secret with an HMAC of the other's nonce. A heartbeat
// every 20 s keeps Chrome from stopping the extension's worker; three missed ones fail the tests. When the process is
// killed, the extension fails what is held and closes the tabs.
//
// A managed browser is reached over its debugging pipe, which a watchdog keeps open until it has killed the browser.
// It has the extension too, to block popups until they are guarded and to collect downloads. Windows has no watchdog,
// so there the extension relays. A remote browser is reached over its own WebSocket, and diverts writes by script.
//
// # What Chrome forces
//
//   - An extension has one attachment to a tab. So the bridge owns Fetch, and gives each client a view of it.
//   - A held request is sent when the debugger detaches. So a standing rule diverts writes to /.loaner/%held/, which
//     servers reject as malformed, and only a verdict gives one its URL back.
//   - A popup's first request leaves before anything can attach. So block rules keep unknown tabs from the app, and
//     the request is replayed once the tab is guarded.
//   - Fetch sees no WebSocket message, shared worker or speculative load. A script that runs first holds or removes them.
//   - A page that has begun to navigate gets no commands. The verdict on its last message comes by the helper tab.
//   - A page that bypasses service workers gets nothing from the memory cache. So navigations always bypass them, and
//     the page itself only once its origin has one.
//   - Playwright's API requests leave from Node. A hook in the driver hands them to the bridge.
//   - A new tab costs a renderer process. Up to four blank tabs are wiped and reused.
//   - A bearer token exists only in the page's scripts. The bridge learns it from the page's requests.
//   - A made-up document may not reach a private address over plain HTTP. There the helper tab asks for /robots.txt.
//   - Clear-Site-Data is obeyed before anything can remove the header. So the stores are put back afterwards.
package bridge
