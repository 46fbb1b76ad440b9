#!/usr/bin/env bash
# The Next.js application in examples/nextjs/site, on SQLite in DIR/app.db. Log in at /login.
# It runs under `next start`, or under `next dev` if NEXT_MODE=dev. APPS_CACHE says where it is installed.
set -euo pipefail
site=$(realpath "$(dirname "$0")/../nextjs/site")
# Each state of the sources has a build of its own.
version=$(cd "$site" && find . -type f | LC_ALL=C sort | xargs cat | cksum | cut -d ' ' -f 1)
prefix=${APPS_CACHE:-${TMPDIR:-/tmp}/loaner-apps}/nextjs-$version
export NEXT_TELEMETRY_DISABLED=1

install() {
	need sqlite3 curl npm
	[[ ! -f $prefix/built ]] || return 0
	mkdir -p "$prefix"
	cp -R "$site/." "$prefix"
	cd "$prefix"
	npm ci --loglevel error --no-audit --no-fund
	node_modules/.bin/next build >build.log 2>&1 || { cat build.log >&2 && return 1; }
	touch built
}

start() {
	local project=$prefix mode=${NEXT_MODE:-start}
	cd "$1"
	sqlite3 app.db <"$site/schema.sql"
	if [[ $mode == dev ]]; then # it writes into its project, so it gets a copy
		project=$1/site
		cp -R "$site" "$project"
		ln -s "$prefix/node_modules" "$project"
	fi
	# `next dev` asks npm's registry for its newest version. With this setting, the question stays on the machine.
	DATABASE_FILE=$1/app.db npm_config_registry=http://127.0.0.1:$2/ \
		"$prefix/node_modules/.bin/next" "$mode" "$project" --hostname 127.0.0.1 --port "$2" >log 2>&1 </dev/null &
	echo $! >pid
	ready "$1" "http://127.0.0.1:$2/login"
}

dump() {
	sqlite3 -readonly -quote -cmd '.timeout 5000' "$1/app.db" "
		select 'user', * from users order by id;
		select 'task', * from tasks order by id;
		select 'step', * from steps order by id;
		select 'project', * from projects order by id;
		select 'contact', * from contacts order by id;
		select 'note', * from notes order by id;"
}

# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"
