#!/usr/bin/env bash
# Node-RED (npm) with bearer-token login. Log in at /. APPS_CACHE says where it is installed.
set -euo pipefail
prefix=${APPS_CACHE:-${TMPDIR:-/tmp}/loaner-apps}/node-red

install() {
	need jq curl npm
	[[ -d $prefix/node_modules/node-red ]] || npm install --loglevel error --no-audit --no-fund --prefix "$prefix" node-red@4.1.18
}

start() {
	cd "$1"
	cat >settings.js <<'JS'
const password = require("bcryptjs").hashSync("correct-horse-9", 8);
module.exports = {
  uiHost: "127.0.0.1",
  flowFile: "flows.json",
  credentialSecret: false,
  adminAuth: {
    type: "credentials",
    users: ["qa-alice", "real-bob"].map((username) => ({ username, password, permissions: "*" })),
  },
  telemetry: { enabled: false, updateNotification: false },
  externalModules: { autoInstall: false, palette: { allowInstall: false }, modules: { allowInstall: false } },
  editorTheme: { tours: false, palette: { catalogues: [] }, projects: { enabled: false } },
};
JS
	cat >flows.json <<'JSON'
[{"id":"orders","type":"tab","label":"Orders","disabled":false,"info":""},
 {"id":"billing","type":"tab","label":"Billing","disabled":false,"info":""},
 {"id":"tick","type":"inject","z":"orders","name":"Tick","props":[{"p":"payload"}],"repeat":"","crontab":"","once":false,"onceDelay":0.1,"topic":"","payload":"hello","payloadType":"str","x":150,"y":80,"wires":[["print"]]},
 {"id":"print","type":"debug","z":"orders","name":"Print","active":true,"tosidebar":true,"complete":"payload","x":350,"y":80,"wires":[]},
 {"id":"note","type":"comment","z":"billing","name":"Owned by Bob","info":"","x":150,"y":80,"wires":[]}]
JSON
	echo '{"qa-alice":{},"real-bob":{}}' >.config.users.json
	NODE_PATH=$prefix/node_modules node "$prefix/node_modules/node-red/red.js" \
		--userDir "$1" --settings "$1/settings.js" --port "$2" >log 2>&1 </dev/null &
	echo $! >pid
	ready "$1" "http://127.0.0.1:$2/auth/login"
}

dump() {
	jq -c '{tabs: map(select(.type == "tab").id)}' "$1/flows.json"
	jq -cS 'sort_by(.id)[]' "$1/flows.json"
	[[ ! -f $1/flows_cred.json ]] || jq -cS 'to_entries | sort_by(.key)[] | {credentials: .}' "$1/flows_cred.json"
	[[ ! -f $1/.config.users.json ]] || jq -cS 'to_entries | sort_by(.key)[] | {settings: .}' "$1/.config.users.json"
	[[ ! -d $1/lib ]] || find "$1/lib" -type f -printf 'library %P %s\n' | sort
}

# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"
