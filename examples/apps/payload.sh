#!/usr/bin/env bash
# Payload, as configured in examples/payload/site, on SQLite in DIR/app.db. Log in at /admin/login as
# qa-alice@example.test. APPS_CACHE says where it is installed.
set -euo pipefail
site=$(realpath "$(dirname "$0")/../payload/site")
version=$(cd "$site" && find app package.json next.config.js payload.config.js -type f | LC_ALL=C sort |
	xargs cat | cksum)
prefix=${APPS_CACHE:-${TMPDIR:-/tmp}/loaner-apps}/payload
export NEXT_TELEMETRY_DISABLED=1

install() {
	need sqlite3 curl npm
	mkdir -p "$prefix"
	cp -R "$site/." "$prefix"
	cd "$prefix"
	[[ $(cat built 2>/dev/null) != "$version" ]] || return 0
	npm install --loglevel error --no-audit --no-fund
	APP_DIR=$prefix node_modules/.bin/next build >build.log 2>&1 || { cat build.log >&2 && return 1; }
	echo "$version" >built
}

start() {
	export APP_DIR=$1
	mkdir "$1/media"
	cd "$prefix"
	SEED=1 node seed.js >"$1/log" 2>&1
	node_modules/.bin/next start --hostname 127.0.0.1 --port "$2" >>"$1/log" 2>&1 </dev/null &
	echo $! >"$1/pid"
	ready "$1" "http://127.0.0.1:$2/admin/login"
}

# dump prints every row but for the logins', and every uploaded file.
dump() {
	sqlite3 -readonly -cmd '.timeout 5000' "$1/app.db" .dump |
		grep '^INSERT' | grep -vE '^INSERT INTO "?(users_sessions|sqlite_sequence|loaner_)'
	find "$1/media" -type f -exec cksum {} +
}

# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"
