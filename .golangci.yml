version: "2"

run:
  build-tags: [apps, bench]

linters:
  default: standard
  enable: [copyloopvar, depguard, durationcheck, errorlint, nolintlint, revive, unconvert, wastedassign]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: (^|/)internal/, linters: [revive], text: "^exported:"}
  settings:
    nolintlint: {require-explanation: true, require-specific: true}
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: error-return
        - name: receiver-naming
    # The directions in which packages may import each other.
    # harness/soak/imports_test.go checks what they pull in indirectly.
    depguard:
      rules:
        sandbox:
          files: ["${base-path}/sandbox/**", "!$test"]
          deny:
            - {pkg: github.com/loaner/loaner/harness, desc: the harness is built on the sandbox}
            - {pkg: github.com/loaner/loaner/provider, desc: the sandbox knows no browser}
            - {pkg: github.com/loaner/loaner/fixtures, desc: fixtures are built on the harness}
            - {pkg: github.com/loaner/loaner/testsite, desc: only tests and the CLI use the test site}
            - {pkg: github.com/mxschmitt/playwright-go, desc: the sandbox knows no browser}
        judge:
          files: ["${base-path}/sandbox/internal/{judge,jsondoc}/**", "!$test"]
          list-mode: lax
          allow: [github.com/loaner/loaner/sandbox/internal/jsondoc]
          deny: [{pkg: github.com/loaner/loaner, desc: "no word list, and nothing else, may reach the judge"}]
        undoers:
          files: ["${base-path}/sandbox/internal/undo/**"]
          deny:
            - {pkg: github.com/loaner/loaner/sandbox/internal/webapp, desc: it runs the undoers}
            - {pkg: github.com/loaner/loaner/sandbox/internal/journal, desc: it stores the undoers}
        pipeline:
          files: ["${base-path}/sandbox/internal/place/**", "${base-path}/sandbox/guard/{pipeline,end,judge}.go"]
          deny: [{pkg: github.com/loaner/loaner/sandbox/internal/dbplace, desc: only places.go names a place}]
        provider:
          files: ["${base-path}/provider/**", "!$test"]
          deny:
            - {pkg: github.com/loaner/loaner/harness, desc: the harness is built on providers}
            - {pkg: github.com/loaner/loaner/sandbox, desc: a provider knows nothing of records}
            - {pkg: github.com/loaner/loaner/fixtures, desc: fixtures are built on the harness}
            - {pkg: github.com/loaner/loaner/testsite, desc: only tests and the CLI use the test site}
        # The bridge's layers, lowest first: link, helper, credentials, storage, gate, tabs, client, session.
        below-link:
          files: ["${base-path}/provider/bridge/internal/{cdp,guess,scripts,weburl}/**"]
          deny: [{pkg: github.com/loaner/loaner/provider/bridge/internal/link, desc: it is a higher layer}]
        below-helper:
          files: ["${base-path}/provider/bridge/internal/{cdp,guess,scripts,weburl,link}/**"]
          deny: [{pkg: github.com/loaner/loaner/provider/bridge/internal/helper, desc: it is a higher layer}]
        below-credentials:
          files: ["${base-path}/provider/bridge/internal/{cdp,guess,scripts,weburl,link,helper}/**"]
          deny: [{pkg: github.com/loaner/loaner/provider/bridge/internal/credentials, desc: it is a higher layer}]
        below-storage:
          files: ["${base-path}/provider/bridge/internal/{cdp,guess,scripts,weburl,link,helper,credentials}/**"]
          deny: [{pkg: github.com/loaner/loaner/provider/bridge/internal/storage, desc: it is a higher layer}]
        below-gate:
          files: ["${base-path}/provider/bridge/internal/{cdp,guess,scripts,weburl,link,helper,credentials,storage}/**"]
          deny: [{pkg: github.com/loaner/loaner/provider/bridge/internal/gate, desc: it is a higher layer}]
        below-tabs:
          files: ["${base-path}/provider/bridge/internal/{cdp,guess,scripts,weburl,link,helper,credentials,storage,gate}/**"]
          deny: [{pkg: github.com/loaner/loaner/provider/bridge/internal/tabs, desc: it is a higher layer}]
        below-client:
          files: ["${base-path}/provider/bridge/internal/{cdp,guess,scripts,weburl,link,helper,credentials,storage,gate,tabs}/**"]
          deny: [{pkg: github.com/loaner/loaner/provider/bridge/internal/client, desc: it is a higher layer}]
        below-session:
          files: ["${base-path}/provider/bridge/internal/{cdp,guess,scripts,weburl,link,helper,credentials,storage,gate,tabs,client}/**"]
          deny: [{pkg: github.com/loaner/loaner/provider/bridge/internal/session, desc: it is a higher layer}]
        lending:
          files: ["${base-path}/provider/lending/**"]
          deny: [{pkg: github.com/loaner/loaner, desc: both the bridge and the harness are built on it}]
        harness:
          files: ["${base-path}/harness/**", "!**/harness/cmd/**", "!**/harness/internal/harnesstest/**", "!$test"]
          deny:
            - {pkg: github.com/loaner/loaner/fixtures, desc: fixtures are built on the harness}
            - {pkg: github.com/loaner/loaner/testsite, desc: only tests and the CLI use the test site}
            - {pkg: github.com/loaner/loaner/sandbox/postgres, desc: a suite chooses its own database driver}
            - {pkg: github.com/loaner/loaner/sandbox/database, desc: a suite chooses its own database driver}
            - {pkg: github.com/stretchr/testify, desc: a suite chooses its own assertions}
        fixtures:
          files: ["${base-path}/fixtures/**", "!$test"]
          deny:
            - {pkg: github.com/loaner/loaner/provider, desc: fixtures use only the harness}
            - {pkg: github.com/loaner/loaner/sandbox, desc: fixtures use only the harness}
            - {pkg: github.com/loaner/loaner/testsite, desc: only tests and the CLI use the test site}
        testsite:
          files: ["${base-path}/testsite/**"]
          list-mode: lax
          allow: [github.com/loaner/loaner/testsite]
          deny:
            - {pkg: github.com/loaner/loaner, desc: the test site is an ordinary application that knows nothing of Loaner}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
