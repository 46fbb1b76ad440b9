#!/usr/bin/env bash
# PocketBase (a Go module), with its default settings. Its dashboard is at /_/, where the superusers
# qa-alice@example.test and real-bob@example.test log in. APPS_CACHE says where it is installed.
set -euo pipefail
prefix=${APPS_CACHE:-${TMPDIR:-/tmp}/loaner-apps}/pocketbase

install() {
	need sqlite3 curl
	[[ -x $prefix/base ]] ||
		GOFLAGS='' CGO_ENABLED=0 GOBIN=$prefix go install github.com/pocketbase/pocketbase/examples/base@v0.36.8
}

start() {
	local url=http://127.0.0.1:$2 user token
	cd "$1"
	ln "$prefix/base" pocketbase 2>/dev/null || cp "$prefix/base" pocketbase # it keeps its data beside itself
	for user in qa-alice real-bob; do
		./pocketbase superuser create "$user@example.test" correct-horse-9 --dir "$1/pb_data" --dev=false >>log 2>&1
	done
	./pocketbase serve --http "127.0.0.1:$2" --dir "$1/pb_data" --dev=false >>log 2>&1 </dev/null &
	echo $! >pid
	ready "$1" "$url/api/health"
	api() { curl -fsS --noproxy '*' -H "Authorization: ${token:-}" "${@:2}" "$url/api/$1"; }
	token=$(api collections/_superusers/auth-with-password \
		--json '{"identity":"real-bob@example.test","password":"correct-horse-9"}' | sed -E 's/.*"token":"([^"]+)".*/\1/')
	api collections -o /dev/null --json '{"name":"posts","type":"base","fields":[
		{"name":"title","type":"text","presentable":true},{"name":"body","type":"text"},{"name":"draft","type":"bool"},
		{"name":"attachment","type":"file","maxSelect":1}]}'
	echo "Minutes of the first meeting" >minutes.txt
	api collections/posts/records -o /dev/null -F id=post00000000001 -F title=Welcome -F 'body=The first post'
	api collections/posts/records -o /dev/null -F id=post00000000002 -F title=Minutes -F attachment=@minutes.txt
	rm minutes.txt
}

dump() {
	sqlite3 -readonly -quote -cmd '.timeout 5000' "$1/pb_data/data.db" "
		select 'post', * from posts order by id;
		select 'collection', name, listRule, viewRule, createRule, updateRule, deleteRule, fields from _collections order by id;
		select 'settings', cast(value as text) from _params order by id;"
}

# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"
