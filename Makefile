GOLANGCI_LINT := 2.12.2
ACTIONLINT := 1.7.12

TOOLS := .tools/golangci-lint-$(GOLANGCI_LINT)-actionlint-$(ACTIONLINT)
# Under root, PostgreSQL runs as another user, who may not reach the checkout.
SERVERS ?= $(if $(filter 0,$(shell id -u)),/var/tmp/loaner-servers,$(CURDIR)/.tools/servers)
NEWER_SERVERS = MYSQLD="$(SERVERS)/mysql/bin/mysqld" POSTGRES_BIN="$(SERVERS)/postgresql/bin"
NODE_TOOLS := .ci/node_modules/.bin
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
VERSION ?= $(shell git describe --tags --always --dirty)
FUZZTIME ?= 30s
SOAK := go test -count=1 -v -timeout 2h ./harness/soak -full -run

.PHONY: help setup browser unit test demo lint cross apps rules payload logins upstream bench proof faults endurance shards databases mysql fuzz dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  %-10s %s\n", $$1, $$2 }' Makefile

setup: ## Install what the tests need and the machine lacks: a browser, Node, Xvfb, PgBouncer, PostgreSQL, MariaDB
	@.ci/setup browser node xvfb pgbouncer postgresql mariadb sqlite3

browser:
	@.ci/setup browser node

# These packages' tests start no browser and no server, but for one case of PostgreSQL's.
UNIT = $(shell go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' \
	./sandbox/guard ./sandbox/remedy ./sandbox/internal/... ./sandbox/database/internal/... ./provider/bridge/internal/... \
	./harness/cmd/loaner/internal/... ./testsite/...)

unit: ## Run the tests that need no browser and no server
	@go test -count=1 -short -skip '/^pgx$$' $(UNIT)

# Most packages start browsers of their own, so only two run at once, the longest first.
# Some build the programs that they test, which the test cache would not notice.
test: setup ## Run all tests with the race detector
	go test -race -count=1 -p 2 -timeout 30m ./harness/soak ./harness ./...

demo: browser ## Make one edit on the test site and watch it roll back
	go run ./harness/cmd/loaner demo

apps: browser ## Install Django, Gitea, Node-RED, Next.js and PocketBase, and run their example suites
	examples/apps/run
	go test -tags apps -count=1 -timeout 20m ./examples/apps/apptest

rules: browser ## Let init, learn and teach write the policy of six applications, and count the edits that it undoes
	examples/apps/run nextjs-rules django-rules gitea-rules pocketbase-rules redmine-rules dokuwiki-rules

payload: browser ## Run a suite in the style of Payload's own against Payload, with Loaner and without
	examples/apps/run payload

lint: $(TOOLS)/ready $(NODE_TOOLS)/tsc ## Check the Go code, the JavaScript and the sample workflow
	$(TOOLS)/bin/golangci-lint run ./... ./sandbox/postgres/testdata/pgtest ./sandbox/database/testdata/dbtest ./harness/soak/testdata/suite
	$(TOOLS)/bin/actionlint docs/github-actions.yml .github/workflows/release.yml
	$(NODE_TOOLS)/biome lint --error-on-warnings
	for config in .ci/tsconfig.*.json; do $(NODE_TOOLS)/tsc -p $$config || exit; done

cross: ## Compile for macOS and Windows, without optimising
	GOOS=darwin GOARCH=arm64 go build -race=false -gcflags='all=-N -l' ./...
	GOOS=windows GOARCH=amd64 go build -race=false -gcflags='all=-N -l' ./...

upstream: browser ## Run playwright-go's own tests in a lent browser
	harness/testdata/upstream/run

bench: setup ## Compare Loaner with plain Playwright, and time the sandbox
	go test -count=1 -v -timeout 1h -tags bench ./harness/bench
	go test -p 1 -run '^$$' -bench . ./sandbox/...

logins: setup ## Try every kind of login in a paired and a managed browser, and a real OpenID provider
	go test -count=1 -v -timeout 30m -parallel 1 ./harness/logins -timed

faults: setup ## Kill a writing test 200 times, at every step of its rollback
	$(SOAK) TestKilledAtEveryStep

shards: setup ## Run 200 writing tests in 4 processes, through kills and a PostgreSQL restart
	$(SOAK) TestShards

proof: ## Undo the edits of 50,000 generated servers, and hold each rollback to its properties
	go test -count=1 -v -timeout 2h ./sandbox/guard -run TestRestoredIsTrue -cases 50000

databases: setup $(SERVERS)/ready ## Undo random schemas' edits and survive kills in SQLite, MariaDB, MySQL 8.4 and two PostgreSQLs
	go test -count=1 -v -timeout 1h ./sandbox/database -full -run 'Kills|Random'
	$(NEWER_SERVERS) go test -count=1 -v -timeout 2h ./sandbox/database -full -skip '/^sqlite'

mysql: setup $(SERVERS)/ready ## Run the tests of the database's undo on MySQL 8.4 and PostgreSQL 18
	$(NEWER_SERVERS) go test -count=1 -timeout 30m ./sandbox/database

endurance: setup ## Run 2,000 tests from 4 processes on one browser, and look for leaks
	$(SOAK) TestEndurance

fuzz: ## Run each fuzz target for FUZZTIME
	grep -rE --include='*_test.go' -o '^func Fuzz[A-Za-z0-9_]*' . | while IFS=': ' read -r file _ name; do \
		go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) "$$(dirname $$file)" || exit; \
	done

dist: ## Build the npm packages, and an archive of the CLI for each platform, in dist/
	rm -rf dist
	for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=loaner-$(VERSION)-$$os-$$arch; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -trimpath -ldflags '-s -w' -o dist/$$name/ ./harness/cmd/loaner && \
		cp -R LICENSE README.md docs dist/$$name && \
		tar -C dist -czf dist/$$name.tar.gz $$name && rm -r dist/$$name || exit; \
	done
	VERSION=$(VERSION) node harness/playwright/pack.js dist $(PLATFORMS)
	cd dist && shasum -a 256 *.tar.gz > SHA256SUMS

# conda-forge has both linters ready built, which saves minutes of compiling.
$(TOOLS)/ready:
	micromamba create -q -y -p "$(CURDIR)/$(TOOLS)" --override-channels -c conda-forge golangci-lint=$(GOLANGCI_LINT) actionlint=$(ACTIONLINT) || { \
		export GOBIN="$(CURDIR)/$(TOOLS)/bin"; \
		go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT) && \
		go install github.com/rhysd/actionlint/cmd/actionlint@v$(ACTIONLINT); }
	touch $@

$(SERVERS)/ready:
	micromamba create -q -y -p "$(SERVERS)/mysql" --override-channels -c conda-forge mysql-server=8.4
	micromamba create -q -y -p "$(SERVERS)/postgresql" --override-channels -c conda-forge postgresql=18
	touch $@

$(NODE_TOOLS)/tsc: .ci/package-lock.json
	cd .ci && npm ci --no-audit --no-fund
	touch $@
